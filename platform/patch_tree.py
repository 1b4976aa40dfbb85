#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0
"""Adds sdcardfs-ext to an Android tree, or takes it out again.

Each change is a new file or a new line. A line is placed by a pattern, where a patch would need
a version for each release. Nothing is written unless every pattern matches exactly once.
"""

import argparse
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
MARK = "  // sdcardfs-ext"
# Stands for the path of this project in the tree.
PROJECT = "@PROJECT@"


class PatchError(Exception):
    pass


@dataclass(frozen=True)
class Insertion:
    """Lines that go next to the one that `anchor` matches, with the same indent."""

    file: str
    anchor: str
    text: str
    after: bool = False
    # The file must have the first of these strings and lack the second, or it needs no such lines.
    only_with: str = ""
    only_without: str | None = None

    def suits(self, text: str) -> bool:
        return self.only_with in text and not (self.only_without and self.only_without in text)


@dataclass(frozen=True)
class Change:
    """`new_files` has a file of ours, or None for an empty one, for each name in `project`."""

    project: str
    new_files: Mapping[str, str | None]
    insertions: tuple[Insertion, ...] = ()


def _libbpf_module(*libraries: str) -> str:
    return f"""\
cc_library_static {{
    name: "libbpf_sdcardfs_ext",
    host_supported: true,
    compile_multilib: "64",
    whole_static_libs: {json.dumps(libraries)},
    visibility: ["//{PROJECT}:__subpackages__"],
}}"""


_VOLUME_BASE = "model/VolumeBase.cpp"
_HOOK = "SdcardfsExt({mPath, mInternalPath, mMountUserId, mType == Type::kEmulated})"
_DUMPSTATE = "frameworks/native/cmds/dumpstate"
_CTL = '"/system_ext/bin/sdcardctl"'
_PUBLIC_VOLUME = "model/PublicVolume.cpp"
# Each of these two ends in an "else", which takes in vold's own choice of file system.
_KSFS_CHECK = """\
const bool useKsfs = ksfs::Serves(mFsType);
if (useKsfs) {
    if (mFsType == "exfat" && exfat::Check(mDevPath)) return -EIO;
} else"""
_KSFS_MOUNT = """\
if (useKsfs) {
    const gid_t gid = isVisible ? AID_MEDIA_RW : AID_EXTERNAL_STORAGE;
    if (!ksfs::Mount(mDevPath, mRawPath, mFsType, gid)) return -EIO;
} else"""
# Came with the libelf that needs libzstd.
_ZSTD = "elfutils_transitive_defaults"

CHANGES = {
    "vold": Change(
        "system/vold",
        {"SdcardfsExt.cpp": "vold/SdcardfsExt.cpp", "SdcardfsExt.h": "vold/SdcardfsExt.h"},
        (
            Insertion("Android.bp", r'"model/VolumeBase\.cpp"', '"SdcardfsExt.cpp",'),
            Insertion(_VOLUME_BASE, r'include "Utils\.h"', '#include "SdcardfsExt.h"'),
            Insertion(_VOLUME_BASE, r"= doMount\(", f"if (res == OK) {_HOOK}.start();", after=True),
            Insertion(_VOLUME_BASE, r"= doUnmount\(", f"{_HOOK}.stop(KillProcessesUsingPath);"),
        ),
    ),
    # Made only when named.
    "ksfs": Change(
        "system/vold",
        {"Ksfs.h": "vold/Ksfs.h"},
        (
            Insertion(_PUBLIC_VOLUME, r'include "Utils\.h"', '#include "Ksfs.h"'),
            Insertion(_PUBLIC_VOLUME, r'^ *if \(mFsType == "vfat" && ', _KSFS_CHECK),
            Insertion(_PUBLIC_VOLUME, r'^ *if \(mFsType == "vfat"\)', _KSFS_MOUNT),
        ),
    ),
    "bpfloader": Change(
        "system/bpf/loader",
        {"sdcardfs_ext.rs": "bpfloader/sdcardfs_ext.rs"},
        (
            Insertion("bpfloader.rs", r"^use android_ids\b", "mod sdcardfs_ext;"),
            Insertion("bpfloader.rs", r"^\s+load_libbpf_progs\(", "sdcardfs_ext::load();"),
        ),
    ),
    "dumpstate": Change(
        _DUMPSTATE,
        {},
        (
            Insertion(
                "dumpstate.cpp",
                r'RunCommand\("STORAGED IO INFO"',
                f'if (access({_CTL}, X_OK) == 0) RunCommand("SDCARDFS-EXT", {{{_CTL}, "doctor"}});',
            ),
        ),
    ),
    # AOSP restricts libbpf because it links libelf, which is under the GPL. A static library of our
    # own is the same in every release, and adds no file to the system image.
    "libbpf": Change(
        "external/libbpf",
        {},
        (
            Insertion(
                "Android.bp",
                r"^genrule \{",
                _libbpf_module("libbpf", "libelf"),
                only_without=_ZSTD,
            ),
            Insertion(
                "Android.bp",
                r"^genrule \{",
                _libbpf_module("libbpf", "libelf", "libzstd"),
                only_with=_ZSTD,
            ),
            # Since Linux 6.0 the kernel's BTF has this kind, and libbpf 0.7 would refuse all of it.
            Insertion(
                "src/btf.c",
                r"return base_size \+ vlen \* sizeof\(struct btf_enum\);",
                "case 19: return base_size + vlen * 12; /* BTF_KIND_ENUM64 */",
                after=True,
                only_without="BTF_KIND_ENUM64",
            ),
        ),
    ),
    # An unknown module type is an error even in a disabled module, so those files are hidden.
    "soong": Change(
        PROJECT,
        {
            "bpf_progs/.find-ignore": None,
            "examples/.find-ignore": None,
            "vts-tests/kernel/.find-ignore": None,
            "platform/older_soong/Android.bp": "older_soong/Android.bp.in",
        },
    ),
}


def needed_changes(top: Path) -> list[str]:
    """Goes by what the tree has, since vendors mix the projects of different releases."""
    loader = top / "system/bpf/loader/bpfloader.rs"
    has_libbpf = loader.is_file() and "libbpf_rs" in loader.read_text()
    changes = ["vold", "bpfloader" if has_libbpf else "libbpf"]
    if (top / _DUMPSTATE).is_dir():
        changes.append("dumpstate")
    return changes if (top / "build/soong/bpf/libbpf").is_dir() else [*changes, "soong"]


def plan(top: Path, change: Change, *, revert: bool) -> dict[Path, str | None]:
    """The new text of each file, or None to remove it."""
    project = top / _expand(change.project, top)
    texts: dict[Path, str | None] = {}
    for file in dict.fromkeys(insertion.file for insertion in change.insertions):
        path = project / file
        if not path.is_file():
            raise PatchError(f"{path} does not exist")
        lines = [line for line in path.read_text().split("\n") if not line.endswith(MARK)]
        original = "\n".join(lines)
        for insertion in change.insertions:
            if insertion.file == file and insertion.suits(original) and not revert:
                _insert(lines, insertion, top, path)
        texts[path] = "\n".join(lines)
    for name, source in change.new_files.items():
        text = _expand((HERE / source).read_text(), top) if source else ""
        texts[project / name] = None if revert else text
    return texts


def _expand(text: str, top: Path) -> str:
    if PROJECT not in text:
        return text
    if not HERE.is_relative_to(top):
        raise PatchError(f"{HERE.parent} is not inside {top}")
    return text.replace(PROJECT, str(HERE.parent.relative_to(top)))


def _insert(lines: list[str], insertion: Insertion, top: Path, path: Path) -> None:
    found = [number for number, line in enumerate(lines) if re.search(insertion.anchor, line)]
    if len(found) != 1:
        raise PatchError(
            f"{path}: {len(found)} lines match '{insertion.anchor}', so there is no telling "
            f"where this belongs: {insertion.text}"
        )
    anchor = lines[found[0]]
    indent = anchor.removesuffix(anchor.lstrip())
    at = found[0] + insertion.after
    lines[at:at] = [indent + line + MARK for line in _expand(insertion.text, top).split("\n")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--revert", action="store_true", help="take the changes out")
    parser.add_argument("top", type=Path, help="the root of the Android tree")
    parser.add_argument(
        "changes", nargs="*", help=f"of {', '.join(CHANGES)}; default: those the tree needs"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.changes) - set(CHANGES):
        parser.error(f"no such change: {', '.join(sorted(unknown))}")

    top = arguments.top.resolve()
    try:
        texts: dict[Path, str | None] = {}
        for name in arguments.changes or needed_changes(top):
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
