# SPDX-License-Identifier: Apache-2.0
"""./dev dist's archive, installed and used on a host that has nothing else of ours."""

import json
import subprocess
import tarfile
from pathlib import PurePath

import pytest

from tools import paths

DEV = paths.ROOT / "dev"

# Follows the archive's README, without the build output or the libraries that only a builder has.
SCRIPT = r"""
cd /data
tar -xzf "$1"
mount -t tmpfs hidden "$2"
mount -t tmpfs hidden /usr/lib/x86_64-linux-gnu/android
prefix="/data/my prefix"
PATH="$prefix/bin:/usr/bin:/usr/sbin"
installer=$(echo sdcardfs-ext-*/install.sh)
"$installer" --prefix="$prefix" >&2
mv sdcardfs-ext-* unpacked

install -d -o 1023 -g 1023 media /mnt/sdcard
echo 'com.example.game 10001 0 /data/user/0/com.example.game default none' >packages.list
sdcardfs-ext -u 1023 -g 1023 --mount=/mnt/sdcard --packages-list=/data/packages.list \
    --default-grant=write /data/media sdcard
unpacked/install.sh --prefix="$prefix" >&2
setpriv --reuid=10001 --regid=10001 --clear-groups sh -c 'echo saved >/mnt/sdcard/file'
sdcardctl status /mnt/sdcard --json
echo ---
cat media/file
umount /mnt/sdcard
echo ---
for program in "$prefix"/bin/*; do ldd "$program"; done | grep '=>' | grep -v "=> $prefix/"
echo ---
unpacked/install.sh --uninstall --prefix="$prefix"
find "$prefix" ! -type d
"""


@pytest.fixture(scope="module")
def archive():
    return subprocess.check_output([DEV, "dist"], text=True).strip()


def test_installs_and_mounts_on_a_stock_kernel(archive):
    vm = [DEV, "vm", "--no-build", "--kernel", "stock", "--timeout", "300", "--"]
    command = [*vm, "sh", "-ec", SCRIPT, "sh", archive, paths.out_dir()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    status, saved, from_the_host, left_over = result.stdout.split("---\n")
    assert json.loads(status)["accel"] == "passthrough"
    assert saved == "saved\n"
    runtimes = {"libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"}
    assert {line.split()[0] for line in from_the_host.splitlines()} <= runtimes
    assert left_over == ""


def test_every_library_has_a_source_and_a_notice(archive):
    with tarfile.open(archive) as tar:
        files = {PurePath(m.name).name: tar.extractfile(m).read() for m in tar if m.isfile()}
    listed = [line.split()[0].rstrip(":") for line in files["SOURCES"].decode().splitlines()[1:]]
    bundled = {name for name in files if ".so." in name}
    assert "libbase.so.0" in bundled
    assert set(listed) == {*bundled, "libbpf", "libfuse"}
    notices = [text for name, text in files.items() if name.endswith(".copyright")]
    assert len(notices) == len(listed)
    assert all(b"Copyright" in text for text in notices)
    assert {"Apache-2.0", "LGPL-2.1"} <= set(files)
