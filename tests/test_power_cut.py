# SPDX-License-Identifier: Apache-2.0
"""QEMU is killed while an app in each tier writes. Needs ./dev build.

That loses the guest's memory and its requests to the disk. It does not model a disk's own cache.
"""

import random
import runpy
import subprocess
from pathlib import Path

import pytest

from tools.guest import qemu
from tools.guest.config import Guest

pytestmark = pytest.mark.full

RUNS = 20
TIERS = ("bpf", "passthrough", "none")
FILES = ("state", "log", "mapped")
HOME = "Android/data/com.example.game"
WRITER = Path(__file__).with_name("power_cut_writer.py")
record = runpy.run_path(str(WRITER))["record"]

SCRIPT = f"""
writer=$1 run=$2; shift 2
mkdir /mnt/disk
mount -o noatime /dev/vdb /mnt/disk
echo com.example.game 10057 >/data/packages.list
for tier; do
    mkdir /mnt/$tier
    install -d -o 1023 -g 1023 /mnt/disk/$tier
    sdcardfs-ext -u 1023 -g 1023 --accel=$tier --mount=/mnt/$tier \
        --packages-list=/data/packages.list /mnt/disk/$tier $tier
    homes="$homes /mnt/$tier/{HOME}/$run"
done
exec python3 -IS "$writer" $homes
"""


class PowerCut(Exception):
    pass


def write_until_cut(image, run):
    """Returns the last record that the app was told is safe, by path in the image."""
    confirmed = {}
    unfinished = b""
    # How many more confirmations to wait for, once every file has one.
    remaining = random.Random(run).randrange(60)

    def read(data):
        nonlocal unfinished, remaining
        *lines, unfinished = (unfinished + data).split(b"\n")
        for path, number in map(bytes.split, lines):
            confirmed[path.decode().removeprefix("/mnt")] = int(number)
            remaining -= len(confirmed) == len(TIERS) * len(FILES)
        if remaining < 0:
            raise PowerCut

    command = ["sh", "-ec", SCRIPT, "sh", str(WRITER), str(run), *TIERS]
    with pytest.raises(PowerCut):
        qemu.run(Guest(command, disk=image, cpus=1, timeout=300), stdout=read)
    return confirmed


def tool(*command):
    result = subprocess.run(command, capture_output=True, check=False)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    return result.stdout


def check(image, confirmed):
    assert b"needs_recovery" in tool("/sbin/dumpe2fs", "-h", image)
    # On a copy, so that the next boot has the journal to replay too.
    copy = image.with_suffix(".copy")
    tool("cp", image, copy)
    tool("/sbin/e2fsck", "-p", "-E", "journal_only", copy)
    tool("/sbin/e2fsck", "-fn", copy)
    for path, number in confirmed.items():
        stored = tool("/sbin/debugfs", "-R", f"cat {path}", copy)
        if path.endswith("/state"):
            version = int.from_bytes(stored[:8], "little")
            intact = version >= number and stored == record(version)
        else:
            intact = stored.startswith(b"".join(map(record, range(number + 1))))
        assert intact, f"{path} lacks record {number}"


def test_synced_data_is_there_and_fsck_is_clean(tmp_path):
    image = tmp_path / "disk.img"
    tool("/sbin/mkfs.ext4", "-q", "-b", "4096", "-O", "project,quota", image, "256M")
    confirmed = {}
    for run in range(RUNS):
        confirmed |= write_until_cut(image, run)
        check(image, confirmed)
    assert len(confirmed) == RUNS * len(TIERS) * len(FILES)
    print(f"{sum(confirmed.values()) + len(confirmed)} confirmed writes survived {RUNS} cuts")
