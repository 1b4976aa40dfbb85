# SPDX-License-Identifier: Apache-2.0
"""Adds kSFS and its drivers to a checkout of Android's kernel, for Kleaf to build in.

Run it as: python3 -m ksfs.android.export TOP
"""

import argparse
import shutil
import sys
from pathlib import Path

from ksfs.wasm2kernel.driver import translate
from tools import apt, ksfs_drivers, paths
from tools.process import DevError, report

_KSFS = paths.ROOT / "ksfs"
# A line for each of these files in fs/, which goes after exFAT's.
_LINES = {
    "Kconfig": ('source "fs/exfat/Kconfig"', 'source "fs/ksfs/Kconfig"'),
    "Makefile": ("obj-$(CONFIG_EXFAT_FS)", "obj-$(CONFIG_KSFS_FS)\t\t+= ksfs/"),
}


def _with_line(file: Path, anchor: str, line: str) -> str:
    lines = [old for old in file.read_text().split("\n") if old != line]
    found = [number for number, old in enumerate(lines) if old.startswith(anchor)]
    if len(found) != 1:
        raise DevError(f"{file}: {len(found)} lines start with '{anchor}'")
    lines.insert(found[0] + 1, line)
    return "\n".join(lines)


def _copy_sources(folder: Path) -> None:
    """The GPL asks for what the generated C was made from, with the scripts that made it."""
    ours = shutil.ignore_patterns("__pycache__", "tests", "android")
    for name in ("ksfs", "tools"):
        shutil.copytree(paths.ROOT / name, folder / name, ignore=ours)
    for name in ksfs_drivers.NAMES:
        source = ksfs_drivers.source(name)
        shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns(".pc"))
    apt.install(["wasi-libc"])
    shutil.copy("/usr/share/doc/wasi-libc/copyright", folder / "wasi-libc.copyright")


def export(top: Path) -> None:
    fs = top / "common/fs"
    changed = {fs / name: _with_line(fs / name, *lines) for name, lines in _LINES.items()}
    drivers = {
        name: translate(name, ksfs_drivers.wasm(name).read_bytes()) for name in ksfs_drivers.NAMES
    }

    folder = fs / "ksfs"
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("kernel", "include"):
        shutil.copytree(_KSFS / part, folder, dirs_exist_ok=True)
    for name, text in drivers.items():
        (folder / f"ksfs_{name}.c").write_text(text)
    _copy_sources(folder / "sources")
    shutil.copytree(_KSFS / "android/kleaf", top / "ksfs", dirs_exist_ok=True)
    for file, text in changed.items():
        file.write_text(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="ksfs.android.export", description=__doc__)
    parser.add_argument("top", type=Path, help="the folder that has common/ and tools/bazel")
    try:
        export(parser.parse_args().top)
    except (DevError, OSError) as error:
        report(error if isinstance(error, DevError) else DevError(str(error)))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
