# SPDX-License-Identifier: Apache-2.0
"""Which folder may include from which."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

DAEMON = "sdcardfs-ext"

# The folders of DAEMON, from the top down. Each includes only from itself and from later rows.
LAYERS = (
    ("daemon",),
    ("control",),
    ("server",),
    ("fs",),
    ("tiers",),
    ("state", "lower"),
    ("policy",),
    ("util",),
)
# Its other folders, and what they include from. Unit tests may also include from testing/.
_BESIDE_THE_LAYERS = {
    "check": {"daemon", "policy", "util"},
    "sdcardctl": {"util"},
    "testing": {"util"},
}

# Top-level folders, and those that they must not include from.
_FORBIDDEN = {
    "libextfuse": {DAEMON, "bpf_progs", "examples"},
    "examples": {DAEMON, "bpf_progs"},
    "bpf_progs": {DAEMON, "examples"},
}

# Searched after the including file's own folder.
_INCLUDE_PATH = (
    *(DAEMON, "bpf_progs/include"),
    *(f"libextfuse/{part}include" for part in ("", "loader/", "mirror/")),
    "",
)
_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def check(root: Path, files: Iterable[str]) -> list[str]:
    """A line for each include that goes against the layers. `files` are relative to `root`."""
    findings = []
    for file in files:
        parts = PurePosixPath(file).parts
        if parts[0] == DAEMON and _allowed_folders(parts[1]) is None:
            findings.append(f"{file}: is in no layer; add its folder to tools/layers.py")
            continue
        lines = (root / file).read_text(errors="replace").splitlines()
        for number, line in enumerate(lines, start=1):
            include = _INCLUDE.match(line)
            header = include and _resolve(root, file, include[1])
            if header and (complaint := _complaint(parts, PurePosixPath(header).parts)):
                findings.append(f"{file}:{number}: {complaint} ({header})")
    return findings


def _resolve(root: Path, file: str, name: str) -> str | None:
    """None for a header that is not the project's."""
    for folder in (posixpath.dirname(file), *_INCLUDE_PATH):
        path = (root / folder / name).resolve()
        if path.is_file() and path.is_relative_to(root.resolve()):
            return path.relative_to(root.resolve()).as_posix()
    return None


def _allowed_folders(folder: str) -> set[str] | None:
    for row, level in enumerate(LAYERS):
        if folder in level:
            return {folder, *(name for lower in LAYERS[row + 1 :] for name in lower)}
    return {folder, *_BESIDE_THE_LAYERS[folder]} if folder in _BESIDE_THE_LAYERS else None


def _complaint(file: Sequence[str], header: Sequence[str]) -> str | None:
    if header[0] in _FORBIDDEN.get(file[0], ()):
        return f"{file[0]}/ must not include from {header[0]}/"
    if file[0] == "examples" and header[:2] != file[:2] and "include" not in header:
        return "an example includes only its own files and libextfuse's public headers"
    if file[0] != DAEMON or header[0] != DAEMON:
        return None
    allowed = _allowed_folders(file[1]) or set()
    if header[1] in allowed or (header[1] == "testing" and file[-1].endswith("_test.cpp")):
        return None
    return f"{file[1]}/ must not include from {header[1]}/"
