# SPDX-License-Identifier: Apache-2.0
"""kernel/ as the changes that it makes to Linux: new files, and patches to existing ones."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from tools import linux, paths
from tools.process import DevError, run

KERNEL_DIR = paths.ROOT / "kernel"
# Laid out like KERNEL_DIR: what the test guest has in place of Android's changes to FUSE.
STAND_INS_DIR = KERNEL_DIR / "testing"

# The folder of patches/ for each target.
TARGETS = {
    "6.1": "6.1",
    "6.6": "6.6",
    "6.12": "6.12",
    "android14-6.1": "6.1",
    "android15-6.6": "6.6",
    "android16-6.12": "6.12",
}

# The result must not depend on the user's settings, nor on a repository around the tree.
_GIT_ENV = {
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_COMMITTER_NAME": "dev",
    "GIT_COMMITTER_EMAIL": "dev@localhost",
    "GIT_AUTHOR_NAME": "dev",
    "GIT_AUTHOR_EMAIL": "dev@localhost",
    "GIT_DIR": ".git",
    "GIT_WORK_TREE": ".",
    "GIT_INDEX_FILE": ".git/index",
}

Tree = Mapping[str, bytes]


def read_tree(root: Path, parts: tuple[str, ...]) -> Tree:
    """The contents of the files at or under `parts`, by their path from `root`."""
    found = (path for part in parts for path in (root / part, *(root / part).rglob("*")))
    return {
        str(path.relative_to(root)): path.read_bytes()
        for path in sorted(found)
        if path.is_file() and not path.name.startswith(".")
    }


def write_tree(root: Path, tree: Tree) -> None:
    """Leaves unchanged files alone, so that make does not rebuild them."""
    for name, content in tree.items():
        path = root / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def replace_files(root: Path, tree: Tree) -> None:
    """As write_tree, and removes what the last call wrote and `tree` no longer has."""
    manifest = root / "sources.json"
    if manifest.exists():
        for removed in set(json.loads(manifest.read_text())) - set(tree):
            (root / removed).unlink(missing_ok=True)
    write_tree(root, {manifest.name: json.dumps(list(tree)).encode(), **tree})


def new_files(kernel_dir: Path = KERNEL_DIR) -> Tree:
    return read_tree(kernel_dir, ("Documentation", "fs", "include"))


def patches(version: str, kernel_dir: Path = KERNEL_DIR) -> list[Path]:
    return sorted(kernel_dir.glob(f"patches/{version}/*.patch"))


def pristine_tree(version: str) -> Tree:
    return read_tree(linux.source(version), linux.PATCHABLE)


def patched_tree(pristine: Tree, version: str, kernel_dir: Path = KERNEL_DIR) -> Tree:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        _git(work, "init")
        write_tree(work, {**pristine, **new_files(kernel_dir)})
        for patch in patches(version, kernel_dir):
            _git(work, "apply", patch, failure=f"{patch.name} does not apply")
        return _checked_out(work)


def export(directory: Path, version: str, kernel_dir: Path = KERNEL_DIR) -> list[Path]:
    """Writes the series for `git am`: one patch with the new files, then those of `version`."""
    if any(directory.glob("*.patch")):
        raise DevError(f"{directory} already holds patches: remove them or name another folder")
    message = kernel_dir / "patches/new-files.txt"
    if not message.exists():
        raise DevError(f"{message} is missing: it holds the first patch's From, Subject and body")
    mails = [_new_files_mail(message.read_text(), new_files(kernel_dir))]
    mails += [patch.read_text() for patch in patches(version, kernel_dir)]
    directory.mkdir(parents=True, exist_ok=True)
    written = []
    for number, mail in enumerate(mails, 1):
        subject = re.search(r"^Subject: (?:\[PATCH[^]]*\] )?(.*(?:\n .*)*)", mail, re.MULTILINE)
        if not subject:
            raise DevError(f"patch {number} of the series has no Subject line")
        slug = re.sub(r"\W+", "-", subject[1])[:52].strip("-")
        header = f"Subject: [PATCH {number}/{len(mails)}] {subject[1]}"
        written.append(directory / f"{number:04}-{slug}.patch")
        written[-1].write_text(mail.replace(subject[0], header, 1))
    return written


def check(pristine: Tree, version: str, kernel_dir: Path = KERNEL_DIR) -> None:
    """Fails unless `git am` of the exported series gives the tree that ./dev build compiles."""
    with tempfile.TemporaryDirectory() as name:
        work = Path(name, "linux")
        _stage(work, pristine)
        _git(work, "commit", "--message=Linux")
        mails = export(Path(name, "series"), version, kernel_dir)
        _git(work, "am", "--whitespace=error", *mails, failure="git am refuses the series")
        if _checked_out(work) != patched_tree(pristine, version, kernel_dir):
            raise DevError("the exported series differs from the tree that is built")


def _new_files_mail(message: str, files: Tree) -> str:
    with tempfile.TemporaryDirectory() as name:
        _stage(Path(name), files)
        diff = _git(Path(name), "diff", "--cached", "--stat=72", "--summary", "--patch")
    separator = f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
    return f"{'' if message.startswith('From ') else separator}{message.rstrip()}\n---\n{diff}"


def _stage(work: Path, tree: Tree) -> None:
    work.mkdir(exist_ok=True)
    _git(work, "init")
    write_tree(work, tree)
    _git(work, "add", "--force", ".")


def _checked_out(work: Path) -> Tree:
    shutil.rmtree(work / ".git")
    return read_tree(work, (".",))


def _git(work: Path, *arguments: str | Path, failure: str = "") -> str:
    return run(["git", *arguments], cwd=work, env=_GIT_ENV, failure=failure)
