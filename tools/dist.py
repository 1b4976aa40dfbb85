# SPDX-License-Identifier: Apache-2.0
"""./dev dist: the programs and their libraries, in an archive that installs on other hosts."""

import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from tools import apt, build, libraries, linux, paths, series
from tools.process import DevError, run

_NAME = "sdcardfs-ext-linux-x86_64"
_PROGRAMS = ("sdcardfs-ext", "sdcardctl", "sdcardfs-ext-loader")
_BPF_OBJECT = "sdcardfsExt.bpf"
_PRIVATE = "lib/sdcardfs-ext"
_LICENSES = "share/doc/sdcardfs-ext/licenses"
_FILES = Path(__file__).with_name("dist_files")

# The C and C++ runtimes, which every host has.
_HOST_LIBRARIES = re.compile(r"lib(c|m|gcc_s|stdc\+\+)\.so\.\d+")


def pack() -> Path:
    build.build([*_PROGRAMS, _BPF_OBJECT])
    apt.install(["patchelf"])
    archive = paths.out_dir() / f"{_NAME}.tar.gz"
    with build.output_lock(), tempfile.TemporaryDirectory(dir=paths.out_dir()) as name:
        top = Path(name, _NAME)
        shutil.copytree(_FILES, top)
        _fill_prefix(top / "files")
        series.export(top / "kernel-patches", linux.DEFAULT_VERSION)
        owner = ["--owner=0", "--group=0", "--mode=go-w,a+rX"]
        run(["tar", "-czf", archive.name, "--sort=name", *owner, _NAME], cwd=top.parent)
        top.with_name(archive.name).replace(archive)
    return archive


def _fill_prefix(prefix: Path) -> None:
    for directory in ("bin", _PRIVATE, _LICENSES):
        (prefix / directory).mkdir(parents=True)
    programs = [paths.bin_dir() / program for program in _PROGRAMS]
    bundled = _bundled_libraries(programs)
    for program in programs:
        _relocate(program, prefix / "bin" / program.name, f"$ORIGIN/../{_PRIVATE}")
    for soname, library in bundled.items():
        _relocate(library, prefix / _PRIVATE / soname, "$ORIGIN")
    shutil.copy(paths.out_dir() / "etc/bpf" / _BPF_OBJECT, prefix / _PRIVATE)
    _write_notices(prefix / _LICENSES, bundled)


def _bundled_libraries(programs: Iterable[Path]) -> dict[str, Path]:
    found = re.findall(r"^\s+(\S+) => (/\S+)", run(["ldd", *programs]), re.MULTILINE)
    return {name: Path(file) for name, file in sorted(found) if not _HOST_LIBRARIES.fullmatch(name)}


def _relocate(source: Path, target: Path, rpath: str) -> None:
    run(["strip", "--strip-debug", "-o", target, source])
    run(["patchelf", "--set-rpath", rpath, target])


def _write_notices(directory: Path, bundled: Mapping[str, Path]) -> None:
    libfuse = libraries.libfuse_source() / "debian"
    libfuse_version = (libfuse / "changelog").read_text().split()[1].strip("()")
    linux_version = linux.source_package().name.split("_")[1]
    notices = {"libfuse": (libfuse / "copyright").read_text(), "libbpf": _libbpf_notice()}
    sources = [
        f"libfuse (static): fuse3 {libfuse_version}",
        f"libbpf (static): linux-6.12 {linux_version}",
    ]
    for soname, library in bundled.items():
        package = _package_of(library)
        notices[package] = Path("/usr/share/doc", package, "copyright").read_text()
        source = run(["dpkg-query", "-W", "-f", "${source:Package} ${source:Version}", package])
        sources.append(f"{soname}: {source}")

    heading = "Each library, and the Debian source package that it was built from:"
    (directory / "SOURCES").write_text("\n".join([heading, *sources, ""]))
    for name, text in notices.items():
        (directory / f"{name}.copyright").write_text(text)
        for license_name in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", text):
            shutil.copy(Path("/usr/share/common-licenses", license_name), directory)
    shutil.copytree(paths.ROOT / "LICENSES", directory / "sdcardfs-ext")


def _libbpf_notice() -> str:
    """The kernel tree has no notice for libbpf but the comments in its files."""
    text = "".join(file.read_text() for file in linux.source().glob("tools/lib/bpf/*.[ch]"))
    holders = sorted(set(re.findall(r"Copyright \([cC]\).*?(?= *\*/|$)", text, re.MULTILINE)))
    terms = "LGPL-2.1 OR BSD-2-Clause, used under /usr/share/common-licenses/LGPL-2.1"
    return "\n".join([*holders, "", f"License: {terms}", ""])


def _package_of(library: Path) -> str:
    # By the end of its path, since dpkg does not know that /lib is /usr/lib.
    owners = run(["dpkg-query", "--search", f"*/{library.parent.name}/{library.name}"])
    if len(owners.splitlines()) != 1:
        raise DevError(f"cannot tell whose licence covers {library}", owners)
    return owners.partition(":")[0]
