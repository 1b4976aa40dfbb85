# SPDX-License-Identifier: Apache-2.0
"""Booting the guest, running one command in it and stopping it."""

import os
import secrets
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from tools import cache, paths
from tools.arch import X86_64
from tools.guest import console, initramfs
from tools.guest.config import Guest
from tools.guest.kernel_choice import KernelChoice
from tools.guest.stream import Sink, Stream
from tools.process import DevError
from tools.process import run as run_on_host

_KVM_TRIAL_SECONDS = 8


def write_stdout(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def write_stderr(data: bytes) -> None:
    sys.stderr.buffer.write(data)
    sys.stderr.buffer.flush()


def run(guest: Guest, stdout: Sink = write_stdout, stderr: Sink = write_stderr) -> int:
    """Returns the command's exit status. Raises DevError on a time-out or a kernel report."""
    if (kernel := guest.built_kernel) and not kernel.image().exists():
        raise DevError(f"Linux {kernel.name} is not built: run this without --no-build")
    kvm = guest.arch is X86_64 and not guest.count and _kvm_works()
    return _boot(guest, stdout, stderr, kvm=kvm)


def _kvm_works() -> bool:
    """/dev/kvm can open and still fail to run a guest, as under some nested hypervisors."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False

    def produce(directory: Path) -> None:
        trial = Guest(["true"], flavour="stock", choice=KernelChoice(), timeout=_KVM_TRIAL_SECONDS)
        try:
            if _boot(trial, write_stderr, write_stderr, kvm=True) == 0:
                (directory / "works").touch()
        except DevError as error:
            (directory / "failure").write_text(f"{error.output}\n{error}\n")

    host = os.uname()
    verdict = cache.step("kvm", "trying KVM", produce, host.nodename, host.release)
    return (verdict / "works").exists()


def _boot(guest: Guest, stdout: Sink, stderr: Sink, *, kvm: bool) -> int:
    # It starts with a control character so that no ordinary output is held back.
    end_marker = "\x1e" + secrets.token_hex(16)
    paths.out_dir().mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # Nameless files, so that nothing is left however this process ends.
        initrd, disk, log, messages = (
            stack.enter_context(tempfile.TemporaryFile(dir=paths.out_dir())) for _ in range(4)
        )
        initrd.write(initramfs.create(guest, end_marker))
        initrd.flush()
        _format_data(disk, guest.data_size)

        command = _machine(guest, kvm=kvm)
        command += ["-initrd", _path_of(initrd), "-serial", f"file:{_path_of(log)}"]
        command += ["-drive", f"file={_path_of(disk)},id=data,if=none,format=raw,cache=unsafe"]
        streams = {}
        guest_ends = []
        for sink in (stdout, stderr):
            ours, theirs = map(stack.enter_context, socket.socketpair())
            streams[ours] = Stream(sink, end_marker.encode())
            guest_ends.append(theirs)
        if guest.channel:
            guest_ends.append(guest.channel)
        for number, theirs in enumerate(guest_ends, 1):
            command += ["-chardev", f"socket,id=port{number},fd={theirs.fileno()}"]
            command += ["-device", f"virtserialport,chardev=port{number},nr={number}"]

        qemu = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            stdin=subprocess.DEVNULL,
            stdout=messages,
            stderr=messages,
            pass_fds=[end.fileno() for end in guest_ends],
        )
        try:
            for end in guest_ends:
                end.close()
            outcome = _relay(streams, guest.timeout)
        finally:
            qemu.kill()
            qemu.wait()
            text = _read(log)
            (paths.out_dir() / "console.log").write_text(text)

        if report := console.kernel_report(text):
            raise DevError(f"the guest's kernel reported a fault; see {_keep(text)}", report)
        if isinstance(outcome, str):
            raise DevError(f"{outcome}; see {_keep(text)}", _read(messages) + console.tail(text))
        return outcome


def _keep(console_text: str) -> Path:
    """Under a name of its own, since other guests replace console.log."""
    log_file = paths.out_dir() / "logs" / f"console-{secrets.token_hex(3)}.log"
    log_file.parent.mkdir(exist_ok=True)
    log_file.write_text(console_text)
    return log_file


def _relay(streams: Mapping[socket.socket, Stream], timeout: float) -> int | str:
    """Returns the exit status, or why there is none."""
    deadline = time.monotonic() + timeout
    with selectors.DefaultSelector() as selector:
        for port, stream in streams.items():
            selector.register(port, selectors.EVENT_READ, stream)
        while (remaining := deadline - time.monotonic()) > 0:
            for key, _ in selector.select(remaining):
                if not (data := os.read(key.fd, 1 << 16)):
                    return "the guest stopped before its command ended"
                stream = key.data
                stream.feed(data)
                if stream.status is not None:
                    selector.unregister(key.fd)
                    if not selector.get_map():
                        return stream.status
    return f"the guest was stopped at its time limit of {timeout:g} s"


def _machine(guest: Guest, *, kvm: bool) -> list[str]:
    options = ["loglevel=5", "panic=-1", "oops=panic", "hung_task_panic=1"]
    if guest.arch is X86_64:
        command = ["qemu-system-x86_64", "-kernel", str(guest.image)]
        # With fast string moves the guest copies by the byte, each counted as an instruction.
        command += ["-cpu", "host" if kvm else "max,-erms,-fsrm"]
        bus = "pci"
        options += ["console=ttyS0", "no_timer_check", "cryptomgr.notests"]
        if guest.cpus > 1 and not kvm:
            # QEMU can run a stale breakpoint on one CPU while another patches the kernel's code.
            # Most of that is done at boot, so init.sh starts the other CPUs afterwards.
            options += ["maxcpus=1", "noreplace-smp"]
        if guest.has_debians_kernel:
            # The jitter entropy self-test can spin for long enough to be a soft lockup.
            skipped = ["jent_mod_init", *(["fuse_init", "virtio_fs_init"] if guest.patched else [])]
            options.append(f"initcall_blacklist={','.join(skipped)}")
    else:
        command = ["qemu-system-aarch64", "-kernel", str(guest.image)]
        # The HiKey620's core, which also runs 32-bit programs.
        command += ["-cpu", "cortex-a53", "-machine", "virt"]
        bus = "device"
        options.append("console=ttyAMA0")
    command += ["-append", " ".join([*options, *guest.boot_args])]
    command += ["-nodefaults", "-no-user-config", "-no-reboot", "-accel", "kvm" if kvm else "tcg"]
    command += ["-display", "none", "-nic", "none", "-m", "2G", "-smp", str(guest.cpus)]
    command += ["-fsdev", "local,id=host,path=/,security_model=none,readonly=on,multidevs=remap"]
    command += ["-device", f"virtio-9p-{bus},fsdev=host,mount_tag=host"]
    command += ["-device", f"virtio-blk-{bus},drive=data"]
    if guest.disk:
        command += ["-drive", f"file={guest.disk},id=disk,if=none,format=raw"]
        command += ["-device", f"virtio-blk-{bus},drive=disk"]
    command += ["-device", f"virtio-serial-{bus},max_ports=4"]
    if guest.count:
        command += ["-icount", "shift=0,sleep=off"]
    return command


def _format_data(disk: IO[bytes], size: int) -> None:
    disk.truncate(size)
    # A sparse file reads as zeros, so the guest has no inode tables to clear in the background.
    extended = "quotatype=usrquota:grpquota:prjquota,assume_storage_prezeroed=1,root_owner=0:0"
    mkfs = ["/sbin/mkfs.ext4", "-q", "-b", "4096", "-O", "casefold,project,quota", "-E", extended]
    run_on_host([*mkfs, _path_of(disk)])


def _path_of(file: IO[bytes]) -> str:
    return f"/proc/{os.getpid()}/fd/{file.fileno()}"


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace").replace("\r", "")
