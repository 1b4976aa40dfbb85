# SPDX-License-Identifier: Apache-2.0
"""patch_tree.py, on made-up files that have only its anchors in common with AOSP's."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PLATFORM = Path(__file__).resolve().parent.parent
VOLUME_BASE = "system/vold/model/VolumeBase.cpp"
LOADER = "system/bpf/loader/bpfloader.rs"
FILES = {
    "system/vold/Android.bp": 'files = [\n    "model/VolumeBase.cpp"\n]\n',
    VOLUME_BASE: '# include "Utils.h"\n  a = doMount(1);\n  b = doUnmount(2);\n',
    LOADER: "use android_ids::X;\nfn load_libbpf_progs(_: u8) {}\n  load_libbpf_progs(0);\n",
    "external/libbpf/Android.bp": 'users = [\n    "//external/bpftool"\n]\n',
}


@pytest.fixture
def top(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def patch(*arguments, platform=PLATFORM):
    command = [sys.executable, platform / "patch_tree.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def contents(top):
    return {str(f.relative_to(top)): f.read_text() for f in top.rglob("*") if f.is_file()}


def test_the_hooks_go_after_the_mount_and_before_the_unmount(top):
    assert patch(top).returncode == 0
    lines = (top / VOLUME_BASE).read_text().splitlines()
    assert ".start()" in lines[lines.index("  a = doMount(1);") + 1]
    assert ".stop(" in lines[lines.index("  b = doUnmount(2);") - 1]
    assert "\n  sdcardfs_ext::load();" in (top / LOADER).read_text()
    assert set(contents(top)) - set(FILES) == {
        "system/bpf/loader/sdcardfs_ext.rs",
        "system/vold/SdcardfsExt.cpp",
        "system/vold/SdcardfsExt.h",
    }


def test_a_second_run_changes_nothing_and_revert_restores_all(top):
    patch(top)
    patched = contents(top)
    assert (patch(top).stdout, contents(top)) == ("", patched)
    assert patch("--revert", top).returncode == 0
    assert contents(top) == FILES


@pytest.mark.parametrize("loader", ["use android_ids::X;\n", FILES[LOADER] * 2])
def test_a_missing_or_repeated_anchor_leaves_the_whole_tree_alone(top, loader):
    (top / LOADER).write_text(loader)
    result = patch(top)
    assert result.returncode == 1
    assert "bpfloader.rs" in result.stderr and "lines match" in result.stderr
    assert contents(top) == FILES | {LOADER: loader}


def test_a_tree_without_the_rust_loader_can_take_the_vold_change_alone(top):
    (top / LOADER).unlink()
    assert "bpfloader.rs does not exist" in patch(top).stderr
    assert patch(top, "vold").returncode == 0


def test_libbpf_is_opened_to_wherever_the_project_is(top):
    assert "is not inside" in patch(top, "libbpf").stderr
    inside = shutil.copytree(PLATFORM, top / "device/acme/storage/platform")
    assert patch(top, "libbpf", platform=inside).returncode == 0
    assert '"//device/acme/storage:__subpackages__",' in contents(top)["external/libbpf/Android.bp"]
