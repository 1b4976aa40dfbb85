# SPDX-License-Identifier: Apache-2.0
"""In the guest: fsx and a large tree on one volume, or pjdfstest on NTFS with each driver."""

import os
import subprocess
import sys
from pathlib import Path

from ksfs.tests.volume import Volume, run

SUITES = Path(__file__).parents[2] / "tests/suites"
OPTIONS = "uid=0,gid=0,fmask=0,dmask=0"


def fsx(program, tree, driver, cluster_size, operations):
    volume = Volume.format(driver, 64, "-c", cluster_size)
    # kSFS cannot punch holes.
    weights = (SUITES / "fsx.toml").read_text().replace("punch_hole = 1", "punch_hole = 0")
    Path("/dev/shm/fsx.toml").write_text(weights)
    with volume.mounted() as top:
        # So that a missing write shows.
        (top / "filler").write_bytes(b"\xee" * (40 << 20))
        os.sync()
        (top / "filler").unlink()
        # Two at once fragment each other.
        command = [program, "-N", operations, "-f", "/dev/shm/fsx.toml", "-P", "/dev/shm"]
        runs = [subprocess.Popen([*command, "-S", seed, top / seed]) for seed in "12"]
        while any(process.poll() is None for process in runs):
            # Or else all reads would come from the page cache.
            run("sh", "-c", "sync; echo 3 >/proc/sys/vm/drop_caches; sleep 0.3")
        assert [process.returncode for process in runs] == [0, 0]
        run("cp", "-rL", tree, top / "tree")
    print(len(volume.verify()), "paths read the same")
    with volume.mounted() as top:
        run("diff", "-r", tree, top / "tree")


def pjdfstest(program):
    Path("/data/passwd").write_text("one:x:10061:10061::/:\ntwo:x:10062:10062::/:\n")
    Path("/data/group").write_text("one:x:10061:\ntwo:x:10062:\n")
    for name in ("passwd", "group"):
        run("mount", "--bind", f"/data/{name}", f"/etc/{name}")
    for name in ("ntfs-3g", "ksfs"):
        volume = Volume.format("ntfs", 64)
        volume.path.chmod(0o755)
        mount = volume.mounted if name == "ksfs" else volume.mounted_by_peer
        with mount(OPTIONS) as top:
            print("driver:", name, flush=True)
            command = [program, "-c", SUITES / "pjdfstest.toml", "-p", top, "-s", "/dev/shm"]
            subprocess.run(command, env=os.environ | {"RUST_BACKTRACE": "0"}, check=False)
    volume.verify()


if __name__ == "__main__":
    {"fsx": fsx, "pjdfstest": pjdfstest}[sys.argv[1]](*sys.argv[2:])
