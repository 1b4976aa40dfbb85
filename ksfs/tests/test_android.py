# SPDX-License-Identifier: Apache-2.0
"""The product's makefile under GNU make, and the export to a made-up kernel checkout."""

import subprocess

import pytest

from ksfs.android.export import export
from tools import apt, ksfs_drivers, paths
from tools.process import DevError

MAKEFILE = f"""
LOCAL_PATH := {paths.ROOT}/ksfs/android
include $(LOCAL_PATH)/ksfs.mk
all:
\t@echo $(PRODUCT_SYSTEM_EXT_PROPERTIES) $(wildcard $(SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS)/*)
"""
FS = {
    "Kconfig": 'menu "A"\nsource "fs/exfat/Kconfig"\nendmenu\n',
    "Makefile": "obj-$(CONFIG_EXFAT_FS) += b/\n",
}


def make(*variables):
    apt.install(["make"])
    command = ["make", "-sf", "-", *variables]
    return subprocess.run(command, input=MAKEFILE, capture_output=True, text=True, check=False)


def test_a_product_chooses_its_drivers():
    policy = f"{paths.ROOT}/ksfs/android/sepolicy/genfs_contexts"
    assert make().stdout.split() == ["ro.sdcardfs_ext.ksfs=exfat,ntfs", policy]
    assert make("SDCARDFS_EXT_KSFS=ntfs").stdout.split()[0] == "ro.sdcardfs_ext.ksfs=ntfs"
    assert "may list exfat and ntfs" in make("SDCARDFS_EXT_KSFS=vfat").stderr


@pytest.fixture
def fs(tmp_path):
    folder = tmp_path / "common/fs"
    folder.mkdir(parents=True)
    for name, text in FS.items():
        (folder / name).write_text(text)
    return folder


def test_the_export_has_the_drivers_with_their_sources_and_can_be_repeated(tmp_path, fs):
    export(tmp_path)
    export(tmp_path)
    assert [(fs / name).read_text().count("ksfs/") for name in FS] == [1, 1]
    assert (tmp_path / "ksfs/BUILD.bazel").is_file()
    for name in ksfs_drivers.NAMES:
        assert (fs / f"ksfs/ksfs_{name}.c").is_file()
        assert (fs / "ksfs/sources" / ksfs_drivers.source(name).name / "COPYING").is_file()
    # It would take the folder out of the kernel's package.
    assert not list(fs.rglob("BUILD.bazel"))


def test_an_unknown_kernel_is_left_alone(tmp_path, fs):
    (fs / "Makefile").write_text("")
    with pytest.raises(DevError, match="Makefile: 0 lines"):
        export(tmp_path)
    assert (fs / "Kconfig").read_text() == FS["Kconfig"]
    assert not (fs / "ksfs").exists()
