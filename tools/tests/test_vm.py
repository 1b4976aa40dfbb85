# SPDX-License-Identifier: Apache-2.0
"""./dev vm as a user sees it. These boot the guest, and need ./dev build to have run."""

import json
import os
import signal
import subprocess
from pathlib import Path

from tools import paths

VM = [paths.ROOT / "dev", "vm", "--no-build"]


def vm(*arguments, cwd=paths.ROOT):
    command = [*VM, "--timeout", "120", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, check=False)


def test_arguments_streams_and_status_pass_through():
    arguments = ["", "two words", "'\"$HOME`\\", "new\nline", "--count", "--", "é*"]
    script = """
import json, os, subprocess, sys
subprocess.Popen(["sleep", "1000"])
with open("/dev/stderr", "w") as stderr:
    json.dump([sys.argv[1:], os.getuid(), os.environ["SDCARDFS_EXT_GUEST"]], stderr)
sys.stdout.buffer.write(bytes(range(256)) * 8192)
sys.exit(42)
"""
    result = vm("--", "python3", "-c", script, *arguments)
    assert result.returncode == 42, result.stderr
    assert json.loads(result.stderr.splitlines()[-1]) == [arguments, 0, "patched"]
    assert result.stdout == bytes(range(256)) * 8192


def test_file_systems(tmp_path):
    work = tmp_path / "private" / "work dir"
    work.mkdir(parents=True)
    work.chmod(0o700)
    work.parent.chmod(0o700)
    (work / "file").write_text("from the host\n")
    (work / "file").chmod(0o644)
    script = """
        pwd
        setpriv --reuid=10001 --regid=10001 --clear-groups cat "$PWD/file"
        touch file 2>/dev/null || touch /etc/new 2>/dev/null || echo read-only
        touch /tmp/new-file /mnt/new /run/new /dev/shm/new
        stat -c %a /data
        find /data -mindepth 1
        mkdir /data/folded; chattr +F -p 7 /data/folded; touch /data/folded/a; ls /data/folded/A
        ls /sys/class/net
        test -c /dev/fuse -a ! -e /sys/module/fuse_ext && echo $SDCARDFS_EXT_GUEST
    """
    result = vm("--kernel", "stock", "--count", "--", "sh", "-ec", script, cwd=work)
    assert result.returncode == 0, result.stderr
    assert result.stdout.decode().splitlines() == [
        *(str(work), "from the host", "read-only", "755", "/data/local", "/data/local/tmp"),
        *("/data/folded/A", "lo", "stock"),
    ]


def test_boot_arguments_no_loader_and_cpus():
    script = "cat /proc/cmdline; ls /sys/fs/bpf; ls -d /sys/module/fuse_ext; nproc"
    options = ["--boot-arg", "test.a=1", "--boot-arg=test.b=2", "--no-loader"]
    result = vm(*options, "--", "sh", "-ec", script)
    assert result.returncode == 0, result.stderr
    command_line, *listings = result.stdout.decode().splitlines()
    assert command_line.endswith(" test.a=1 test.b=2")
    assert listings == ["/sys/module/fuse_ext", "2"]


def test_kernel_warning_fails_a_command_that_succeeded():
    result = vm("--", "sh", "-c", "echo '<4>WARNING: made up by a test' >/dev/kmsg")
    assert result.returncode == 1
    assert b"WARNING: made up by a test" in result.stderr


def test_time_limit():
    result = vm("--timeout", "1", "--", "sleep", "1000")
    assert result.returncode == 1
    assert b"time limit of 1 s" in result.stderr


def test_output_is_live_and_an_interrupt_stops_qemu():
    command = [*VM, "--timeout", "120", "--", "sh", "-c", "echo up; sleep 1000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as dev:
        assert dev.stdout.readline() == b"up\n"
        (qemu,) = Path(f"/proc/{dev.pid}/task/{dev.pid}/children").read_text().split()
        dev.terminate()
        assert dev.wait() == 128 + signal.SIGTERM
    assert not os.path.exists(f"/proc/{qemu}")
