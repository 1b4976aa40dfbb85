# SPDX-License-Identifier: Apache-2.0
"""In the counting guest: the benchmark's workloads on /dev/vdb. The last line is JSON."""

import json
import os
import shlex
import shutil
import sys
import time
from pathlib import Path

from ksfs.tests.volume import run

# An SDHC card's size and clusters.
DISK_SIZE = 8 << 30
EXFAT = "mkfs.exfat -c 32K /dev/vdb"
NTFS = "mkfs.ntfs --fast --force /dev/vdb"
DRIVERS = {
    "linux-exfat": (EXFAT, "mount -i -t exfat -o noatime"),
    "ksfs-exfat": (EXFAT, "mount -t ksfs -o noatime,driver=exfat"),
    "exfat-fuse": (EXFAT, "mount.exfat-fuse -o noatime"),
    "ksfs-ntfs": (NTFS, "mount -t ksfs -o noatime,driver=ntfs"),
    "ntfs-3g": (NTFS, "ntfs-3g -o noatime,big_writes"),
}

_RANDOM = (
    "fio --name=r --filename=/mnt/card/large --readonly --rw=randread --bs=4k --thread "
    "--numjobs=16 --norandommap --gtod_reduce=1 --invalidate=0 --output=/dev/null"
)
_READ = "dd if=/mnt/card/large of=/dev/null bs=1M"
# Only unmounting makes exfat-fuse and ntfs-3g write all that they hold.
_UNPACK = "tar -x --no-same-owner --no-same-permissions -C /mnt/card -f {}; umount /mnt/card"
# A command, and one that does next to nothing, whose count is taken off.
WORKLOADS = {
    "sequential read": (_READ, f"{_READ} count=0"),
    "random read": (f"{_RANDOM} --number_ios=513", f"{_RANDOM} --number_ios=1"),
    "random read, O_DIRECT": (
        f"{_RANDOM} --direct=1 --number_ios=513",
        f"{_RANDOM} --direct=1 --number_ios=1",
    ),
    "unpack": (_UNPACK.format("/dev/shm/tree.tar"), _UNPACK.format("/dev/shm/empty.tar")),
}
_PERF = "perf record -q -a -e cpu-clock -c 100003 --no-buildid --no-bpf-event -o /dev/shm/perf --"


def shell(command):
    return run("sh", "-ec", command)


def busy():
    """Instructions that all tasks have run. The clock would also count waits for the disk."""
    # A task's are added when it leaves the CPU.
    time.sleep(0.001)
    lines = Path("/proc/schedstat").read_text().splitlines()
    return sum(int(line.split()[7]) for line in lines if line.startswith("cpu"))


def count(mount, command):
    """On a new mount, with cold caches."""
    shell(f"sync; echo 3 >/proc/sys/vm/drop_caches; {mount} /dev/vdb /mnt/card")
    before = busy()
    shell(command)
    used = busy() - before
    if os.path.ismount("/mnt/card"):
        shell("umount /mnt/card")
    return used


def profile(mount, command):
    count(mount, f"{_PERF} sh -ec {shlex.quote(command)}")
    report = shell("perf report -i /dev/shm/perf --stdio -q -n --sort dso,sym")
    return "\n".join(line[:110] for line in report.splitlines()[:40])


def main(archive, mode, *drivers):
    Path("/mnt/card").mkdir()
    shutil.copy(archive, "/dev/shm/tree.tar")
    Path("/dev/shm/empty.tar").write_bytes(bytes(10240))
    results = {}
    for driver in drivers:
        mkfs, mount = DRIVERS[driver]
        shell(f"{mkfs}; {mount} /dev/vdb /mnt/card")
        shell("dd if=/dev/zero of=/mnt/card/large bs=1M count=256; umount /mnt/card")
        results[driver] = {}
        for name, (command, baseline) in WORKLOADS.items():
            overhead = count(mount, baseline)
            results[driver][name] = count(mount, command) - overhead
        if mode == "profile":
            shell(mkfs)
            print(driver, profile(mount, WORKLOADS["unpack"][0]), sep="\n")
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
