# SPDX-License-Identifier: Apache-2.0
"""The Android.bp files, under Debian's Soong."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tools import build, layers, soong
from tools.process import DevError, capture

BLUEPRINT = "sdcardfs-ext/Android.bp"


@pytest.fixture(scope="module")
def project():
    # Installs the libraries and has CMake list its sources.
    build.build(["sdcardfsExt.bpf"])
    return soong.project_files()


@pytest.fixture
def scratch_tree(tmp_path):
    return soong.Tree(tmp_path)


def edited(project, old, new):
    assert old.encode() in project[BLUEPRINT]
    return project | {BLUEPRINT: project[BLUEPRINT].replace(old.encode(), new.encode())}


def test_soong_builds_a_daemon_that_runs(project):
    with soong.cached_tree() as tree:
        tree.analyse(project)
        result = capture([tree.build("sdcardfs-ext"), "--help"])
    assert result.returncode == 0, result.stdout
    assert result.stdout.startswith("usage: sdcardfs-ext")


def test_soong_and_cmake_compile_the_same_files(project, scratch_tree):
    scratch_tree.analyse(project)
    assert "sdcardfs-ext/daemon/main.cpp" in scratch_tree.sources()
    assert soong.drift(scratch_tree.sources(), soong.cmake_sources()) == []


def test_each_layer_is_the_same_library_in_both_builds(project, scratch_tree):
    scratch_tree.analyse(project)
    in_soong, in_cmake = scratch_tree.objects(), soong.cmake_objects()
    for layer in (name for level in layers.LAYERS for name in level):
        pattern = rf"sdcardfs-ext/{layer}/(?!main\.)\w+(?<!_test)\.cpp"
        folder = {name for name in project if re.fullmatch(pattern, name)}
        assert folder
        assert {source for source, o in in_soong if f"/libsdcardfs_ext_{layer}/" in o} == folder
        assert {source for source, o in in_cmake if f"/sdcardfs_ext_{layer}.dir/" in o} == folder


def test_drift_is_seen_in_both_directions(project, scratch_tree):
    source = "sdcardfs-ext/fs/file_system.cpp"
    renamed = {name.replace(source, "sdcardfs-ext/fs/new.cpp"): project[name] for name in project}
    scratch_tree.analyse(renamed)
    assert soong.drift(scratch_tree.sources(), soong.cmake_sources()) == [
        "only Soong compiles sdcardfs-ext/fs/new.cpp",
        f"only CMake compiles {source}",
    ]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"libfuse"', '"libfuze"', 'undefined module "libfuze"'),
        ("init_rc:", "init_rcs:", 'unrecognized property "init_rcs"'),
        ("daemon/main.cpp", "daemon/mian.cpp", "mian.cpp.* does not exist"),
    ],
)
def test_a_mistake_is_rejected(project, scratch_tree, old, new, complaint):
    with pytest.raises(DevError) as error:
        scratch_tree.analyse(edited(project, old, new))
    assert re.search(complaint, error.value.output)


def test_every_blueprint_names_its_licence(project):
    # Debian's Soong cannot check this, and a package does not inherit it.
    blueprints = [name for name in project if Path(name).name == "Android.bp"]
    assert BLUEPRINT in blueprints
    assert [n for n in blueprints if b"default_applicable_licenses" not in project[n]] == []


def test_other_files_name_only_modules_that_exist(project):
    def texts(suffix):
        return [text.decode() for name, text in project.items() if name.endswith(suffix)]

    modules = set(re.findall(r'^    name: "(.*)"', "".join(texts("Android.bp")), re.MULTILINE))
    makefile = project["platform/sdcardfs_ext.mk"].decode().replace("\\\n", "")
    named = " ".join(re.findall(r"^PRODUCT_PACKAGES\w* \+=(.*)", makefile, re.MULTILINE)).split()
    for text in texts("TEST_MAPPING"):
        named += [test["name"] for group in json.loads(text).values() for test in group]
    for text in texts(".xml"):
        options = ElementTree.fromstring(text).iterfind(".//option[@name='module-name']")
        named += [option.get("value") for option in options]
    assert "sdcardfs-ext" in named
    assert set(named) - modules == set()
