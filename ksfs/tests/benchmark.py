# SPDX-License-Identifier: Apache-2.0
"""kSFS beside Linux's exfat, exfat-fuse and ntfs-3g, in guest instructions and in one boot.

Run it as: python3 -m ksfs.tests.benchmark
"""

import argparse
import json
import tarfile
import tempfile
from pathlib import Path

from ksfs.tests import guests, workloads
from tools import apt, build, linux, paths
from tools.guest.config import Guest

# Each of kSFS's drivers, with what it is compared to.
PEERS = {"ksfs-exfat": ("linux-exfat", "exfat-fuse"), "ksfs-ntfs": ("ntfs-3g",)}


def pack_tree(archive):
    """The kernel's include/linux."""
    (folder,) = linux.headers().parent.glob("*common*/include/linux")
    with tarfile.open(archive, "w", dereference=True, format=tarfile.GNU_FORMAT) as tar:
        tar.add(folder, "linux")
        return sum(member.isfile() for member in tar.getmembers())


def show(results):
    names = list(workloads.WORKLOADS)
    print("| Millions of instructions |", " | ".join(names), "|")
    print("|---" * (len(names) + 1) + "|")
    for driver, counts in results.items():
        print(f"| {driver} |", " | ".join(f"{counts[name] / 1e6:.1f}" for name in names), "|")
    for ours, peers in PEERS.items():
        for peer in (peer for peer in peers if {ours, peer} <= set(results)):
            ratios = (f"{results[ours][name] / results[peer][name]:.2f}" for name in names)
            print(f"| {ours} / {peer} |", " | ".join(ratios), "|")


def main():
    parser = argparse.ArgumentParser(prog="ksfs.tests.benchmark", description=__doc__)
    parser.add_argument("--driver", action="append", choices=workloads.DRIVERS, help="default: all")
    parser.add_argument("--profile", action="store_true", help="also profile the unpacking")
    arguments = parser.parse_args()

    apt.install(["exfat-fuse", "fio", *(["linux-perf"] if arguments.profile else [])])
    build.build_for(Guest([], flavour="stock"))
    with tempfile.TemporaryDirectory(dir=paths.out_dir()) as folder:
        archive, disk = Path(folder, "tree.tar"), Path(folder, "disk")
        print(f"The tree has {pack_tree(archive)} files, in {archive.stat().st_size >> 20} MiB.")
        with disk.open("wb") as file:
            file.truncate(workloads.DISK_SIZE)
        mode = "profile" if arguments.profile else "count"
        command = guests.python("workloads", archive, mode, *arguments.driver or workloads.DRIVERS)
        output = guests.run(command, flavour="stock", count=True, disk=disk, timeout=3600)
    *profiles, results = output.splitlines()
    print(*profiles, sep="\n")
    show(json.loads(results))


if __name__ == "__main__":
    main()
