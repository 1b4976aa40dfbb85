# SPDX-License-Identifier: Apache-2.0
import os
import subprocess
from pathlib import Path

import pytest

from tools import paths, series
from tools.process import DevError

PRISTINE = {"fs/fuse/Makefile": b"fuse-y := dev.o\n"}
PATCH = """\
From: A Developer <dev@example.com>
Subject: [PATCH 7/9] fuse: build the
 new file

Why.
---
diff --git a/fs/fuse/Makefile b/fs/fuse/Makefile
--- a/fs/fuse/Makefile
+++ b/fs/fuse/Makefile
@@ -1 +1,2 @@
 fuse-y := dev.o
+fuse-y += new.o
"""


@pytest.fixture
def kernel(tmp_path):
    files = {
        "fs/fuse/new.c": b"int x;\n",
        "configs/board.config": b"CONFIG_FUSE_FS=y\n",
        "patches/new-files.txt": b"From: A <dev@example.com>\nSubject: fuse: add a file\n\nWhy.\n",
        "patches/6.1/0001-build.patch": PATCH.encode(),
        "patches/6.12/0001-other.patch": b"not for 6.1",
    }
    series.write_tree(tmp_path / "kernel", files)
    return tmp_path / "kernel"


def test_patched_tree_has_the_new_files_and_the_patches(kernel):
    assert series.patched_tree(PRISTINE, "6.1", kernel) == {
        "fs/fuse/Makefile": b"fuse-y := dev.o\nfuse-y += new.o\n",
        "fs/fuse/new.c": b"int x;\n",
    }


def test_export_numbers_a_series_that_git_am_takes(kernel, tmp_path):
    first, second = series.export(tmp_path / "series", "6.1", kernel)
    assert first.name == "0001-fuse-add-a-file.patch"
    assert second.name == "0002-fuse-build-the-new-file.patch"
    assert "Subject: [PATCH 1/2] fuse: add a file\n" in first.read_text()
    assert "Subject: [PATCH 2/2] fuse: build the\n new file\n" in second.read_text()
    series.check(PRISTINE, "6.1", kernel)


def test_export_does_not_mix_with_an_older_series(kernel, tmp_path):
    series.export(tmp_path / "series", "6.1", kernel)
    with pytest.raises(DevError, match="already holds patches"):
        series.export(tmp_path / "series", "6.1", kernel)


def test_stale_patch_is_refused(kernel):
    moved_on = {"fs/fuse/Makefile": b"fuse-y := dev.o dir.o\n"}
    with pytest.raises(DevError, match=r"0001-build\.patch does not apply"):
        series.patched_tree(moved_on, "6.1", kernel)
    with pytest.raises(DevError, match="git am refuses"):
        series.check(moved_on, "6.1", kernel)


def test_write_tree_leaves_unchanged_files_alone(tmp_path):
    series.write_tree(tmp_path, {"same": b"1", "edited": b"1"})
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    series.write_tree(tmp_path, {"same": b"1", "edited": b"2"})
    assert [path.name for path in tmp_path.iterdir() if path.stat().st_mtime] == ["edited"]


@pytest.mark.parametrize("target", series.TARGETS)
def test_every_target_has_a_series(target, tmp_path):
    run = subprocess.run(
        [paths.ROOT / "dev", "series", "--target", target, tmp_path],
        capture_output=True,
        check=True,
        text=True,
    )
    mails = "".join(Path(name).read_text() for name in run.stdout.splitlines())
    assert "+config FUSE_EXTFUSE" in mails
    assert ("+	FUSE_NOTIFY_RESEND" in mails) == (not target.endswith("6.12"))
    assert "standin" not in mails
