# SPDX-License-Identifier: Apache-2.0
"""What Soong needs of an Android tree, made from Debian's compiler and libraries."""

from dataclasses import dataclass
from pathlib import Path

from tools import libraries, linux

_SYSTEM = Path("/usr/lib/x86_64-linux-gnu")
_CLANG = "prebuilts/clang/host/linux-x86/clang-r399163b"

# Drops AOSP's sysroot and libc++, and the optimiser, which would only cost time. This Soong's
# warning flags were chosen for clang 11.
_COMPILER = """#!/bin/sh
skip=
for argument; do
    shift
    if [ -n "$skip" ]; then skip=; continue; fi
    case $argument in
    --sysroot) skip=1 ;;
    --gcc-toolchain=* | -nostdinc++ | -nodefaultlibs | -O2 | -g | -D_FORTIFY_SOURCE=*) ;;
    -fexperimental-new-pass-manager | -enable-trivial-auto-var-init-zero-*) ;;
    *) set -- "$@" "$argument" ;;
    esac
done
exec {compiler} "$@" -Wno-unknown-warning-option -Qunused-arguments \\
    -isystem {uapi} -lfmt -Wl,-rpath,{system}/android
"""

# Its second argument, -format=gnu, is now spelt otherwise and is the default.
_ARCHIVER = """#!/bin/sh
operation=$1
shift 2
exec llvm-ar-19 "$operation" "$@"
"""

# For strip.sh and toc.sh, whose results nothing here depends on.
_COPY = """#!/bin/sh
while [ $# -gt 0 ]; do
    case $1 in -i) in=$2 ;; -o) out=$2 ;; -d) depfile=$2 ;; esac
    shift
done
cp "$in" "$out" && echo "$out: $in" >"$depfile"
"""

_MODULE = """
cc_prebuilt_library_{kind} {{
    name: "{name}",
    host_supported: true,
    stl: "none",
    srcs: ["{name}/{file}"],
    export_system_include_dirs: ["{name}/include"],
}}
"""

# The fuzzers are analysed and not linked.
_FUZZER_RUNTIME = """
cc_library_static {
    name: "libclang_rt.fuzzer-x86_64",
    host_supported: true,
    stl: "none",
}
"""


@dataclass(frozen=True)
class _Library:
    kind: str
    file: Path
    headers: Path = Path("/usr/include/android")

    @property
    def link_name(self) -> str:
        return "library.a" if self.kind == "static" else "library.so"


def _libraries() -> dict[str, _Library]:
    """By their names in AOSP, so that a misspelt dependency is an error."""
    libfuse, libbpf = libraries.libfuse(), libraries.libbpf()
    result = {
        f"lib{name}": _Library("shared", _SYSTEM / f"android/lib{name}.so")
        for name in ("base", "cutils", "log", "ziparchive")
    }
    result |= {
        f"lib{name}": _Library("static", _SYSTEM / f"lib{name}.a")
        for name in ("gmock", "gtest", "gtest_main")
    }
    # The linker goes by a file's contents, so either kind can stand for the other.
    return result | {
        "libbpf_sdcardfs_ext": _Library("static", libbpf / "lib/libbpf.a", libbpf / "include"),
        "libc++": _Library("shared", _SYSTEM / "libstdc++.so.6"),
        "libc++_static": _Library("static", _SYSTEM / "libstdc++.so.6"),
        "libcap": _Library("shared", _SYSTEM / "libcap.so"),
        "libfuse": _Library("static", libfuse / "lib/libfuse3.a", libfuse / "include/fuse3"),
        "libjsoncpp": _Library("static", _SYSTEM / "libjsoncpp.so", Path("/usr/include/jsoncpp")),
        "libsqlite": _Library("shared", _SYSTEM / "libsqlite3.so"),
        "libz": _Library("shared", _SYSTEM / "libz.so"),
    }


def identity() -> object:
    """Changes when a tree made earlier is of no more use."""
    return _libraries()


def files() -> dict[str, str]:
    result = {
        "Android.bp": "",
        "stand-ins/Android.bp": "".join(
            _MODULE.format(name=name, kind=library.kind, file=library.link_name)
            for name, library in _libraries().items()
        ),
        "stand-ins/fuzzer/Android.bp": _FUZZER_RUNTIME,
        "build/soong/scripts/strip.sh": _COPY,
        "build/soong/scripts/toc.sh": _COPY,
        "prebuilts/build-tools/linux-x86/bin/xz": "",
        f"{_CLANG}/bin/llvm-ar": _ARCHIVER,
        f"{_CLANG}/lib64/clang/11.0.5/lib/linux/libclang_rt.builtins-x86_64.a": "!<arch>\n",
    }
    for compiler in ("clang", "clang++"):
        result[f"{_CLANG}/bin/{compiler}"] = _COMPILER.format(
            compiler=f"{compiler}-19", uapi=linux.source() / "uapi", system=_SYSTEM
        )
    return result


def link_libraries(top: Path) -> None:
    for name, library in _libraries().items():
        directory = top / "stand-ins" / name
        directory.mkdir(exist_ok=True)
        for link, target in ((library.link_name, library.file), ("include", library.headers)):
            if not (directory / link).is_symlink():
                (directory / link).symlink_to(target)
