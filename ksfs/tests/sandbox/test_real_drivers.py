# SPDX-License-Identifier: Apache-2.0
"""The real drivers on corrupt images and under racing callers. The kernel must stay unharmed."""

from collections import Counter

import pytest

from tools import apt
from tools.process import run

SEEDS = 500
MKFS = {"exfat": ["/usr/sbin/mkfs.exfat"], "ntfs": ["/usr/sbin/mkfs.ntfs", "-FQ"]}


pytestmark = [pytest.mark.full, pytest.mark.parametrize("driver", MKFS)]


def make_image(machine, driver, old_byte=b"\0", options=()):
    apt.install(["exfatprogs", "ntfs-3g"])
    image = machine.directory / driver
    image.write_bytes(old_byte * (4 << 20))
    run([*MKFS[driver], *options, image])
    return image


@pytest.mark.parametrize("cluster_size", ["512", "16384"])
def test_races_leak_no_blocks(machine, driver, cluster_size):
    image = make_image(machine, driver, b"?", ["-c", cluster_size])
    mount = f"mount -t ksfs -o driver={driver} $device card"
    races = f"{machine.compile('run_races')} card"
    finish = "md5sum card/[ab]; umount card"
    script = f"cp {image} image; mkdir card; device=$(losetup -f --show image)"
    sums = machine.run(f"{script}; {mount}; {races} 500; {finish}; {mount}; {finish}", cpus=2)
    assert len(sums) == 4
    assert sums[:2] == sums[2:]


def test_corruptions(machine, driver):
    image = make_image(machine, driver)
    arguments = f"{driver} $(losetup -f --show a) a $(losetup -f --show b) {SEEDS}"
    script = f"cp {image} a; cp a b; {machine.compile('run_corruptions')} {arguments}"
    lines = machine.run(script, timeout=3600)

    outcomes = Counter(line.split()[1] for line in lines)
    print(driver, dict(outcomes))
    assert outcomes.total() == SEEDS
    assert all("has failed: " in line for line in lines if line.split()[1] == "failed")
    # Or the corruptions miss the parser, or all stop at its first check.
    assert min(outcomes["refused"], outcomes["errors"], outcomes["works"]) > 0
