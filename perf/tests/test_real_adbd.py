# SPDX-License-Identifier: Apache-2.0
"""The adb back end, through Debian's adb to a real adbd in the guest.

adbd is a root shell without a password. The guest has no network: a serial port carries one
connection from a loopback port, for an adb server of the test's own.
"""

import os
import select
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from sdcardfs_perf import app, results

from tools import apt, cache, paths
from tools.guest import qemu
from tools.guest.config import Guest

pytestmark = pytest.mark.full

SECONDS = 900
GUEST = """
    /run/init/busybox ip link set lo up
    PATH=$2:$PATH LD_LIBRARY_PATH=$1/usr/lib/x86_64-linux-gnu/android \
        "$1"/usr/lib/android-sdk/platform-tools/adbd >/dev/null 2>&1 &
    until grep -q ':15B3 ' /proc/net/tcp /proc/net/tcp6; do kill -0 $! || exit; sleep 0.2; done
    /run/init/busybox nc 127.0.0.1 5555 <>"$(ls /dev/vport*p3)" >&0 &
    while echo; do sleep 1; done
"""
STAND_INS = ("am", "cmd", "getprop", "input", "pm", "reboot", "setprop", "sm", "wm")


def unpacked_adbd():
    def produce(directory):
        libraries = [f"android-lib{name}" for name in ("base", "cutils", "log")]
        apt.unpack_backports(["adbd", *libraries], directory)

    apt.install(["adb", "libbrotli1", "libprotobuf32"])
    return cache.step("adbd", "downloading adbd", produce)


def relay(listener, guest_end):
    """Serves one connection."""
    with guest_end, suppress(OSError), listener.accept()[0] as client:
        listener.close()
        while True:
            for source in select.select([client, guest_end], [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                (client if source is guest_end else guest_end).sendall(data)


class Adb:
    def __init__(self, home):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
        self.env |= {"ANDROID_ADB_SERVER_PORT": str(port), "PYTHONPATH": f"{paths.ROOT}/perf"}
        # The server must not look for the developer's own devices and emulators.
        self.env |= {"ADB_USB": "0", "ADB_EMU": "0", "ADB_MDNS": "0"}

    def __call__(self, *arguments):
        return subprocess.check_output(
            ["adb", *arguments], env=self.env, text=True, timeout=SECONDS
        )

    def bench(self, out, *arguments):
        command = [sys.executable, "-m", "sdcardfs_perf", "--quick", f"--out={out}", *arguments]
        return subprocess.Popen(command, env=self.env, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def adb(tmp_path_factory):
    home = tmp_path_factory.mktemp("adb")
    for name in STAND_INS:
        (home / name).symlink_to(Path(__file__).with_name("android_stand_ins.sh"))
    adbd = unpacked_adbd()
    ours, theirs = socket.socketpair()
    command = ["sh", "-c", GUEST, "sh", str(adbd), str(home)]
    guest = Guest(command, cpus=1, timeout=SECONDS, needs=[adbd, home], channel=theirs)
    is_up, is_done = threading.Event(), threading.Event()

    def heartbeat(data):
        if data:
            is_up.set()
        if is_done.is_set():
            raise InterruptedError

    def boot():
        with suppress(InterruptedError):
            qemu.run(guest, stdout=heartbeat)

    client = Adb(home)
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as listener:
        booted = pool.submit(boot)
        try:
            while not is_up.wait(1):
                assert not booted.done(), f"the guest ended: {booted.exception()}"
            address = "{}:{}".format(*listener.getsockname())
            threading.Thread(target=relay, args=(listener, ours), daemon=True).start()
            client("connect", address)
            client("wait-for-device")
            yield client
        finally:
            is_done.set()
            client("kill-server")
        booted.result()


def finish(process):
    errors = process.communicate(timeout=SECONDS)[1]
    return process.returncode, errors


def test_workloads_run_on_the_device_and_leave_nothing(adb, tmp_path):
    storage = "/data/it's a $(place)"
    adb("shell", 'mkdir "/data/it\'s a \\$(place)"')
    options = ["--rounds=1", "--only=obb-*", "--places=bpf", f"--storage={storage}"]
    status, errors = finish(adb.bench(tmp_path, *options))
    assert status == 0, errors
    run = results.load(tmp_path)
    assert run.baseline == "ext4"
    cold, warm = (run.of(f"obb-2m-{state}", "bpf")[0] for state in ("cold", "warm"))
    assert cold.requests["lookup"] > 0
    assert cold.daemon_cpu_ns > 0
    assert warm.requests == {}
    assert adb("shell", "ls -A /data/it*; grep /data/it /proc/mounts || true") == ""


def test_a_game_is_launched_on_stock_and_in_a_tier(adb, tmp_path):
    status, errors = finish(adb.bench(tmp_path, "--app=com.example.absent"))
    assert status == 1
    assert "com.example.absent is not installed" in errors

    options = ["--rounds=1", "--app=com.example.game", "--places=bpf"]
    status, errors = finish(adb.bench(tmp_path, *options))
    assert status == 0, errors
    samples = results.load(tmp_path).samples
    assert [sample.place for sample in samples] == ["stock", "stock", "bpf", "bpf"]
    assert samples[3].requests == {}
    assert adb("shell", f"getprop {app.PROPERTY}") == "\n"


def test_a_disconnect_keeps_the_finished_rounds(adb, tmp_path):
    process = adb.bench(tmp_path, "--rounds=50", "--only=stat", "--places=bpf")
    assert any("round 2 of" in line for line in process.stderr)
    adb("disconnect")
    status, errors = finish(process)
    assert status == 1
    assert errors.endswith(" was disconnected\n")
    assert len(results.load(tmp_path).samples) >= 2

    status, errors = finish(adb.bench(tmp_path))
    assert (status, errors) == (
        1,
        "bench: adb sees no device: connect one, with USB debugging on\n",
    )
