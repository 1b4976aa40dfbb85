# SPDX-License-Identifier: Apache-2.0
"""patch_tree.py, on made-up files that have only its anchors in common with AOSP's."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools import lint

PLATFORM = Path(__file__).resolve().parent.parent
VOLUME_BASE = "system/vold/model/VolumeBase.cpp"
LOADER = "system/bpf/loader/bpfloader.rs"
LIBBPF = "external/libbpf/Android.bp"
BTF = "external/libbpf/src/btf.c"
LIBBPF_PROG = "build/soong/bpf/libbpf/libbpf_prog.go"
PROJECT = "device/acme/storage"
FILES = {
    "system/vold/Android.bp": 'files = [\n    "model/VolumeBase.cpp"\n]\n',
    VOLUME_BASE: '# include "Utils.h"\n  a = doMount(1);\n  b = doUnmount(2);\n',
    LOADER: "use android_ids::X;\nuse libbpf_rs::Y;\n  load_libbpf_progs(0);\n",
    LIBBPF: 'genrule {\n}\nuses = ["elfutils_transitive_defaults"]\n',
    BTF: "BTF_KIND_ENUM64\n",
    LIBBPF_PROG: "",
}
# What each release has otherwise, or lacks.
ANDROID_15_QPR1 = {LOADER: "  load_libbpf_progs(0);\n"}
ANDROID_15 = {LOADER: None, LIBBPF_PROG: None}
ANDROID_14 = ANDROID_15 | {
    LIBBPF: "genrule {\n}\n",
    BTF: "return base_size + vlen * sizeof(struct btf_enum);\n",
}

VOLD_CHANGE = {
    VOLUME_BASE,
    *(f"system/vold/{name}" for name in ("Android.bp", "SdcardfsExt.cpp", "SdcardfsExt.h")),
}
OLDER_BLUEPRINT = f"{PROJECT}/platform/older_soong/Android.bp"
SOONG_CHANGE = {
    OLDER_BLUEPRINT,
    *(f"{PROJECT}/{name}/.find-ignore" for name in ("bpf_progs", "examples", "vts-tests/kernel")),
}


def write(top, files):
    for name, text in files.items():
        if text is not None:
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(text)


@pytest.fixture
def top(tmp_path):
    write(tmp_path, FILES)
    return tmp_path


def release_with_project(top, differences):
    """Returns the project's copy of platform/."""
    write(top, FILES | differences)
    blueprints = [name for name in lint.source_files() if Path(name).name == "Android.bp"]
    write(top / PROJECT, {name: (PLATFORM.parent / name).read_text() for name in blueprints})
    without_caches = shutil.ignore_patterns("__pycache__")
    copy = top / PROJECT / "platform"
    return shutil.copytree(PLATFORM, copy, ignore=without_caches, dirs_exist_ok=True)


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


@pytest.mark.parametrize("loader", ["use libbpf_rs::Y;\n", FILES[LOADER] * 2])
def test_a_missing_or_repeated_anchor_leaves_the_whole_tree_alone(top, loader):
    (top / LOADER).write_text(loader)
    result = patch(top)
    assert result.returncode == 1
    assert "bpfloader.rs" in result.stderr and "lines match" in result.stderr
    assert contents(top) == FILES | {LOADER: loader}


def test_a_tree_without_the_rust_loader_can_take_the_vold_change_alone(top):
    (top / LOADER).unlink()
    assert "bpfloader.rs does not exist" in patch(top, "bpfloader").stderr
    assert patch(top, "vold").returncode == 0


def test_libbpf_is_opened_to_wherever_the_project_is(top):
    assert "is not inside" in patch(top, "libbpf").stderr
    inside = shutil.copytree(PLATFORM, top / PROJECT / "platform")
    assert patch(top, "libbpf", platform=inside).returncode == 0
    assert f'["//{PROJECT}:__subpackages__"],' in (top / LIBBPF).read_text()


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ({}, {LOADER, "system/bpf/loader/sdcardfs_ext.rs"}),
        (ANDROID_15_QPR1, {LIBBPF}),
        (ANDROID_15, {LIBBPF, *SOONG_CHANGE}),
        (ANDROID_14, {LIBBPF, BTF, *SOONG_CHANGE}),
    ],
    ids=["16", "15 QPR1", "15", "14"],
)
def test_each_release_gets_only_what_it_needs_and_can_go_back(tmp_path, release, expected):
    platform = release_with_project(tmp_path, release)
    before = contents(tmp_path)
    assert patch(tmp_path, platform=platform).returncode == 0
    after = contents(tmp_path)
    assert {name for name in after if after[name] != before.get(name)} == VOLD_CHANGE | expected
    assert (patch(tmp_path, platform=platform).stdout, contents(tmp_path)) == ("", after)
    assert patch("--revert", tmp_path, platform=platform).returncode == 0
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("release", "libraries"),
    [(ANDROID_15, '["libbpf", "libelf", "libzstd"]'), (ANDROID_14, '["libbpf", "libelf"]')],
)
def test_libbpf_comes_with_what_its_libelf_needs(tmp_path, release, libraries):
    patch(tmp_path, platform=release_with_project(tmp_path, release))
    blueprint = (tmp_path / LIBBPF).read_text()
    assert re.findall(r"whole_static_libs: (.*),", blueprint) == [libraries]


def test_an_older_soong_sees_only_what_it_can_build(tmp_path):
    patch(tmp_path, platform=release_with_project(tmp_path, ANDROID_15))
    seen = "".join(
        file.read_text()
        for file in (tmp_path / PROJECT).rglob("Android.bp")
        if not any((parent / ".find-ignore").exists() for parent in file.parents)
    )
    assert "libbpf_prog {" not in seen
    modules = re.findall(r'^    name: "(.*)"', seen, re.MULTILINE)
    assert modules.count("sdcardfs_ext_bpf_object") == modules.count("sdcardfs-ext-loader") == 1
    assert set(re.findall(r'":([^"_][^"]*)"', seen)) <= set(modules)

    include_dirs = re.findall(f'"{PROJECT}/(.*)"', (tmp_path / OLDER_BLUEPRINT).read_text())
    assert include_dirs and all((PLATFORM.parent / name).is_dir() for name in include_dirs)


def test_dumpstate_runs_the_doctor(top):
    source = top / "frameworks/native/cmds/dumpstate/dumpstate.cpp"
    original = '    RunCommand("STORAGED IO INFO", {});\n'
    write(top, {source: original})
    assert patch(top).returncode == 0
    assert '{"/system_ext/bin/sdcardctl", "doctor"});' in source.read_text()
    assert patch("--revert", top).returncode == 0
    assert source.read_text() == original


def test_ksfs_comes_before_volds_own_choices_and_only_when_named(top):
    source = top / "system/vold/model/PublicVolume.cpp"
    choices = ['if (mFsType == "vfat" && a) {', 'if (mFsType == "vfat") {']
    original = "\n".join(['#include "Utils.h"', *choices, ""])
    write(top, {source: original})
    assert patch(top).returncode == 0
    assert source.read_text() == original
    without = contents(top)

    assert patch(top, "ksfs").returncode == 0
    lines = source.read_text().splitlines()
    assert all(lines[lines.index(choice) - 1].startswith("} else ") for choice in choices)
    assert (top / "system/vold/Ksfs.h").is_file()
    assert patch("--revert", top, "ksfs").returncode == 0
    assert contents(top) == without
