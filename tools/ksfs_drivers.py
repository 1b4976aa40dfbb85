# SPDX-License-Identifier: Apache-2.0
"""kSFS's drivers: Debian's libexfat and libntfs-3g with our glue, as WebAssembly modules."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools import apt, cache, linux, paths
from tools.process import JOBS, run

_GLUE = paths.ROOT / "ksfs/drivers"
_ABI = paths.ROOT / "ksfs/include"
_PACKAGES = ("clang-19", "libclang-rt-19-dev-wasm32", "lld-19", "wasi-libc")
_CLANG = ("clang-19", "--target=wasm32-wasi", "-mcpu=mvp", "-mbulk-memory", "-msign-ext")
_COMPILE = (
    "-O2",
    "-fno-strict-aliasing",
    "-D_GNU_SOURCE",
    "-DHAVE_CONFIG_H",
    "-include",
    "posix.h",
)
_GLUE_ONLY = ("-std=gnu23", "-Wall", "-Wextra", "-Werror")
# With the stack first, overflowing it traps. The names of functions stay, for the kernel's log.
_LINK = (
    "-nostartfiles",
    "-Wl,--no-entry,--stack-first,-z,stack-size=262144,--gc-sections,--strip-debug",
)


@dataclass(frozen=True)
class Library:
    package: str
    folder: str
    # The files of `folder` that we compile, without ".c".
    files: str
    includes: Sequence[str]
    # Functions for which the glue has a __wrap_ one.
    replaced: Sequence[str] = ()


_LIBRARIES = {
    "exfat": Library(
        "fuse-exfat",
        "libexfat",
        "cluster io mount node time utf utils",
        ["libexfat"],
        ["exfat_flush", "exfat_tzset"],
    ),
    "ntfs": Library(
        "ntfs-3g",
        "libntfs-3g",
        "acls attrib attrlist bitmap bootsect cache collate compress device dir ea index inode "
        "lcnalloc logfile mft misc mst object_id reparse runlist security unistr volume",
        ["include", "include/ntfs-3g"],
    ),
}
NAMES = tuple(_LIBRARIES)


def source(name: str) -> Path:
    """From trixie: Debian 12's libexfat knows no valid data length."""
    package = _LIBRARIES[name].package

    def produce(directory: Path) -> None:
        apt.unpack_source(package, "trixie", directory)

    return cache.step(f"{package}-source", f"downloading {package}", produce) / package


def wasm(name: str) -> Path:
    library = _LIBRARIES[name]
    folders = [_GLUE / "common", _GLUE / "libc", _GLUE / name]
    glue = sorted(file for folder in (*folders, _ABI) for file in folder.rglob("*.[ch]"))
    objects = _library_objects(name)
    headers = linux.source() / "uapi"

    def produce(directory: Path) -> None:
        apt.install(_PACKAGES)
        flags = [*_flags(name), *_GLUE_ONLY, f"-I{_GLUE}/common", f"-I{_ABI}", f"-I{headers}"]
        ours = _compile([file for file in glue if file.suffix == ".c"], flags, directory)
        wraps = [f"-Wl,--wrap={function}" for function in library.replaced]
        inputs = [*ours, *sorted(objects.glob("*.o"))]
        run([*_CLANG, *inputs, *_LINK, *wraps, "-o", directory / f"{name}.wasm"])
        for file in ours:
            file.unlink()

    inputs = (objects.name, headers.parent.name, _GLUE_ONLY, _LINK, _contents(glue))
    return cache.step(f"ksfs-{name}", f"linking {name}.wasm", produce, *inputs) / f"{name}.wasm"


def _library_objects(name: str) -> Path:
    library = _LIBRARIES[name]
    folder = source(name) / library.folder

    def produce(directory: Path) -> None:
        apt.install(_PACKAGES)
        files = [folder / f"{file}.c" for file in library.files.split()]
        _compile(files, [*_flags(name), "-w"], directory)

    headers = [_GLUE / name / "config.h", *sorted(_GLUE.glob("libc/include/*.h"))]
    inputs = (library, folder.parent.parent.name, _CLANG, _COMPILE, _contents(headers))
    return cache.step(f"ksfs-{library.folder}", f"building {library.folder}", produce, *inputs)


def _flags(name: str) -> list[str]:
    flags = [*_COMPILE, f"-I{_GLUE}/libc/include"]
    # The glue's folder comes last, for config.h: some of its headers have the library's names.
    flags += [f"-isystem{source(name) / folder}" for folder in _LIBRARIES[name].includes]
    return [*flags, f"-isystem{_GLUE / name}"]


def _compile(files: Sequence[Path], flags: Sequence[str], directory: Path) -> list[Path]:
    def compile_one(file: Path) -> Path:
        result = directory / f"{file.parent.name}-{file.stem}.o"
        # From its folder, so that __FILE__ is the same in every checkout and cache.
        run([*_CLANG, *flags, "-c", file.name, "-o", result], cwd=file.parent)
        return result

    with ThreadPoolExecutor(JOBS) as pool:
        return list(pool.map(compile_one, files))


def _contents(files: Sequence[Path]) -> list[tuple[str, bytes]]:
    return [(str(file.relative_to(paths.ROOT)), file.read_bytes()) for file in files]
