#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Adds sdcardfs-ext to vold and bpfloader in an Android tree, or takes it out again.

Each change is a new file or a new line. A line is placed by a pattern, where a patch would need
a version for each release. Nothing is written unless every pattern matches exactly once.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MARK = "  // sdcardfs-ext"


class PatchError(Exception):
    pass


@dataclass(frozen=True)
class Insertion:
    """A line that goes next to the one that `anchor` matches, with the same indent."""

    file: str
    anchor: str
    line: str
    after: bool = False


@dataclass(frozen=True)
class Change:
    project: str
    new_files: tuple[str, ...]
    insertions: tuple[Insertion, ...]


_VOLUME_BASE = "model/VolumeBase.cpp"
_HOOK = "SdcardfsExt({mPath, mInternalPath, mMountUserId, mType == Type::kEmulated})"

CHANGES = {
    "vold": Change(
        "system/vold",
        ("vold/SdcardfsExt.cpp", "vold/SdcardfsExt.h"),
        (
            Insertion("Android.bp", r'"model/VolumeBase\.cpp"', '"SdcardfsExt.cpp",'),
            Insertion(_VOLUME_BASE, r'include "Utils\.h"', '#include "SdcardfsExt.h"'),
            Insertion(_VOLUME_BASE, r"= doMount\(", f"if (res == OK) {_HOOK}.start();", after=True),
            Insertion(_VOLUME_BASE, r"= doUnmount\(", f"{_HOOK}.stop(KillProcessesUsingPath);"),
        ),
    ),
    "bpfloader": Change(
        "system/bpf/loader",
        ("bpfloader/sdcardfs_ext.rs",),
        (
            Insertion("bpfloader.rs", r"^use android_ids\b", "mod sdcardfs_ext;"),
            Insertion("bpfloader.rs", r"^\s+load_libbpf_progs\(", "sdcardfs_ext::load();"),
        ),
    ),
    # AOSP restricts libbpf because it links libelf, which is under the GPL.
    "libbpf": Change(
        "external/libbpf",
        (),
        (Insertion("Android.bp", r'"//external/bpftool"', '"//{project}:__subpackages__",'),),
    ),
}
DEFAULT_CHANGES = ("vold", "bpfloader")


def plan(top: Path, change: Change, *, revert: bool) -> dict[Path, str | None]:
    """The new text of each file, or None to remove it."""
    project = top / change.project
    texts: dict[Path, str | None] = {}
    for file in dict.fromkeys(insertion.file for insertion in change.insertions):
        path = project / file
        if not path.is_file():
            raise PatchError(f"{path} does not exist")
        lines = [line for line in path.read_text().split("\n") if not line.endswith(MARK)]
        for insertion in change.insertions:
            if insertion.file == file and not revert:
                _insert(lines, insertion, top, path)
        texts[path] = "\n".join(lines)
    for name in change.new_files:
        texts[project / Path(name).name] = None if revert else (HERE / name).read_text()
    return texts


def _insert(lines: list[str], insertion: Insertion, top: Path, path: Path) -> None:
    found = [number for number, line in enumerate(lines) if re.search(insertion.anchor, line)]
    if len(found) != 1:
        raise PatchError(
            f"{path}: {len(found)} lines match '{insertion.anchor}', so there is no telling "
            f"where this belongs: {insertion.line}"
        )
    line = insertion.line
    if "{project}" in line:
        if not HERE.is_relative_to(top):
            raise PatchError(f"{HERE.parent} is not inside {top}")
        line = line.replace("{project}", str(HERE.parent.relative_to(top)))
    anchor = lines[found[0]]
    indent = anchor.removesuffix(anchor.lstrip())
    lines.insert(found[0] + insertion.after, indent + line + MARK)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--revert", action="store_true", help="take the changes out")
    parser.add_argument("top", type=Path, help="the root of the Android tree")
    parser.add_argument(
        "changes", nargs="*", help=f"of {', '.join(CHANGES)} ({' '.join(DEFAULT_CHANGES)})"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.changes) - set(CHANGES):
        parser.error(f"no such change: {', '.join(sorted(unknown))}")

    top = arguments.top.resolve()
    try:
        texts: dict[Path, str | None] = {}
        for name in arguments.changes or DEFAULT_CHANGES:
            texts |= plan(top, CHANGES[name], revert=arguments.revert)
        for path, text in texts.items():
            if text == (path.read_text() if path.exists() else None):
                continue
            if text is None:
                path.unlink()
            else:
                path.write_text(text)
            print("removed" if text is None else "wrote", path.relative_to(top))
    except (PatchError, OSError) as error:
        print(f"{parser.prog}: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
