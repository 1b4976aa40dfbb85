# SPDX-License-Identifier: Apache-2.0
import subprocess

import pytest
from sdcardfs_perf.mount import Mount, mounted
from sdcardfs_perf.process import PerfError


@pytest.fixture
def daemon(fake_program, tmp_path):
    """A process that stands for the daemon in the bpf tier, and that umount ends."""
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as process:
        fake_program("sdcardfs-ext", "echo 'tier bpf' >&2")
        fake_program("sdcardctl", f"""echo '{{"accel": "bpf", "pid": {process.pid}}}'""")
        fake_program("umount", f'echo "$*" >>{tmp_path}/umounts; kill {process.pid}')
        yield process


def mount(directory, tier="bpf"):
    return mounted(directory, directory / "mnt", packages_list=directory / "list", tier=tier)


def test_leaving_unmounts_and_outlasts_the_daemon(daemon, tmp_path):
    with mount(tmp_path):
        assert daemon.poll() is None
    assert daemon.poll() is not None
    assert (tmp_path / "umounts").read_text() == f"{tmp_path}/mnt\n"


def test_a_failure_in_the_block_unmounts(daemon, tmp_path):
    with pytest.raises(KeyboardInterrupt), mount(tmp_path):
        raise KeyboardInterrupt
    assert (tmp_path / "umounts").read_text() == f"--lazy {tmp_path}/mnt\n"


def test_the_wrong_tier_is_an_error_and_unmounts(daemon, tmp_path):
    with pytest.raises(PerfError, match="served by bpf"), mount(tmp_path, "none"):
        pass
    assert (tmp_path / "umounts").exists()


def test_a_failed_start_gives_its_reason_and_unmounts_nothing(daemon, fake_program, tmp_path):
    fake_program("sdcardfs-ext", "echo starting >&2; echo 'mount point is busy' >&2; exit 1")
    with pytest.raises(PerfError, match=r"^mount point is busy$"), mount(tmp_path):
        pass
    assert not (tmp_path / "umounts").exists()


def test_requests_are_read_until_they_stand_still(fake_program, tmp_path):
    (tmp_path / "count").write_text("0\n")
    fake_program(
        "sdcardctl",
        f"read n <{tmp_path}/count; echo $((n < 3 ? n + 1 : n)) >{tmp_path}/count\n"
        'echo "{\\"daemon_requests\\": $n}"',
    )
    assert Mount(tmp_path).daemon_requests() == 3


def test_unexpected_output_names_the_command(fake_program, tmp_path):
    fake_program("sdcardctl", "echo {}")
    with pytest.raises(PerfError, match=r"sdcardctl stats .*daemon_requests"):
        Mount(tmp_path).daemon_requests()
