# SPDX-License-Identifier: Apache-2.0
"""Runs in the guest, and prints what test_stackfs.py judges as JSON."""

import json
import os
import select
import signal
import subprocess
from contextlib import ExitStack

import probes
from mounts import mounted, new_directory
from probes import BOB, attempt, make, read, user

WRITES = 8


def count_requests(mount):
    def write():
        fd = os.open(mount.path / "counted", os.O_WRONLY | os.O_CREAT)
        for _ in range(WRITES):
            os.write(fd, bytes(32768))
        os.fstat(fd)
        os.close(fd)
        os.stat(mount.path)

    def miss():
        for _ in range(5):
            assert not (mount.path / "missing").exists()

    steps = {"write": write, "read": lambda: read(mount.path / "counted"), "miss": miss}
    return {name: mount.requests_during(step) for name, step in steps.items()}


def follow_lower_changes(mount):
    upper, lower = mount.path / "changing", mount.lower / "changing"
    yield attempt(read, upper)
    make(lower, b"new")
    with user(BOB):
        yield read(upper).decode()
    os.setxattr(lower, "user.a", b"set below")
    yield os.getxattr(upper, "user.a").decode()
    os.chmod(lower, 0o600)
    with user(BOB):
        yield attempt(read, upper)
    os.unlink(lower)
    yield attempt(read, upper)


def create_over_unseen_file(mount):
    """MDOpt still believes that the name is free."""
    assert not (mount.path / "unseen").exists()
    os.chmod(mount.path, 0o777)
    make(mount.lower / "unseen", b"root's", 0o600)
    with user(BOB):
        outcome = attempt(make, mount.path / "unseen", b"bob's")
    return outcome, read(mount.lower / "unseen").decode()


def stop(mount, action):
    """Whether the server exits, and whether the mount is gone."""
    server = os.pidfd_open(mount.stats()["pid"])
    action(server)
    exited = bool(select.select([server], [], [], 60)[0])
    with open("/proc/self/mounts") as table:
        return exited, str(mount.path) not in table.read()


def complaint(*arguments):
    result = subprocess.run(["stackfs", *arguments], capture_output=True, text=True, check=False)
    return result.returncode, result.stderr.splitlines()[-1]


def main():
    result = {"semantics": {"ext4": probes.observe(new_directory("/data"))}, "requests": {}}
    with ExitStack() as stack:
        # At once, since each mount has its own programs. No timeout runs out under the counts.
        mounts = {c: stack.enter_context(mounted(c, "--timeout=3600")) for c in ("base", "opt")}
        mounts["mdopt"] = stack.enter_context(mounted("mdopt"))
        mounts["allopt"] = stack.enter_context(mounted("allopt", "--timeout=0"))
        for config, mount in mounts.items():
            result["semantics"][config] = probes.observe(mount.path)
            result["requests"][config] = count_requests(mount)
        result["stats"] = {config: mount.stats() for config, mount in mounts.items()}
        result["unseen"] = create_over_unseen_file(mounts["mdopt"])

        result["signal"] = stop(
            mounts["mdopt"], lambda server: signal.pidfd_send_signal(server, signal.SIGTERM)
        )
        result["lower"] = list(follow_lower_changes(mounts["allopt"]))
        result["umount"] = stop(
            mounts["allopt"], lambda _: subprocess.check_call(["umount", mounts["allopt"].path])
        )
    result["complaints"] = [
        complaint("/data/none", "/mnt"),
        complaint("--config=base", "/data", "/mnt/none"),
        complaint("--bpf-object=/data/none.bpf", "/data", "/mnt"),
        complaint("--stats", "/data"),
    ]
    print(json.dumps(result))


main()
