# SPDX-License-Identifier: Apache-2.0
import json
import subprocess

import pytest
from sdcardfs_perf.layout import Layout
from sdcardfs_perf.mount import CONFIGURATIONS, SdcardMount, first_that_mounts, tier
from sdcardfs_perf.process import PerfError, Shell


@pytest.fixture
def daemon(fake_program, tmp_path):
    """A process that stands for the daemon in the bpf tier, and that umount ends."""
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE) as process:
        fake_program("sdcardfs-ext", "echo 'tier bpf' >&2")
        status = {"accel": "bpf", "pid": process.pid, "supervisor_pid": process.pid}
        fake_program("sdcardctl", f"echo '{json.dumps(status)}'")
        fake_program("umount", f'echo "$*" >>{tmp_path}/umounts; kill {process.pid}')
        yield process


def mount(directory, name="bpf"):
    return tier(name).mounted(Shell(), Layout(directory))


def test_leaving_unmounts_and_outlasts_the_daemon(daemon, tmp_path):
    with mount(tmp_path):
        assert daemon.poll() is None
    assert daemon.poll() is not None
    assert (tmp_path / "umounts").read_text() == f"{tmp_path}/fuse/media\n"


def test_a_failure_in_the_block_unmounts(daemon, tmp_path):
    with pytest.raises(KeyboardInterrupt), mount(tmp_path):
        raise KeyboardInterrupt
    assert (tmp_path / "umounts").read_text() == f"-l {tmp_path}/fuse/media\n"


def test_the_wrong_tier_is_an_error_and_unmounts(daemon, tmp_path):
    with pytest.raises(PerfError, match="served by bpf"), mount(tmp_path, "none"):
        pass
    assert (tmp_path / "umounts").exists()


def test_a_failed_start_gives_its_reason_and_unmounts_nothing(daemon, fake_program, tmp_path):
    fake_program("sdcardfs-ext", "echo starting >&2; echo 'mount point is busy' >&2; exit 1")
    with pytest.raises(PerfError, match=r"^mount point is busy$"), mount(tmp_path):
        pass
    assert not (tmp_path / "umounts").exists()


def test_a_file_system_that_cannot_be_had_gives_the_reason(daemon, fake_program, tmp_path):
    fake_program("sdcardfs-ext", "echo 'no bpf tier' >&2; exit 1")
    assert first_that_mounts(CONFIGURATIONS["bpf"], Shell(), Layout(tmp_path)) == "no bpf tier"
    assert (
        first_that_mounts(CONFIGURATIONS["bindfs"], Shell(), Layout(tmp_path))
        == "bindfs is not in PATH"
    )


def test_unexpected_output_names_the_command(fake_program, tmp_path):
    fake_program("sdcardctl", "echo {}")
    with pytest.raises(PerfError, match=r"sdcardctl stats .*operations"):
        SdcardMount(Shell(), tmp_path).requests()
