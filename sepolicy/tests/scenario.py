# SPDX-License-Identifier: Apache-2.0
"""What a device does with sdcardfs-ext, each step in the domain that would do it.

Runs in the guest. Its argument is a JSON file with "policy", "file_contexts" and "runs", a list of
[name, policy, stage]. It prints {name: {"error", "denials"}}.
"""

import ctypes
import fcntl
import json
import mmap
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from sepolicy.tests import device
from sepolicy.tests.denials import Denials
from sepolicy.tests.device import CONFIG, COVERS, LOWER, OBB, SDCARDCTL, STORAGE
from sepolicy.tests.domains import (
    ADBD,
    DUMPSTATE,
    GAME,
    INIT_AS_SYSTEM,
    INIT_FOR_LOADER,
    OTHER_APP,
    VOLD,
    StepError,
    check_call,
    expect,
    libc,
    pids_in,
)

MOUNT = device.MOUNTS / "0/emulated"
GAMES = STORAGE / "Games"
DAEMON = (device.DAEMON, "-u", str(device.MEDIA_RW), "-g", str(device.MEDIA_RW))
LAUNCH = (device.LAUNCHER, "run", "--json", "--obb")

_MNT_DETACH = 2
_PATIENCE_SECONDS = 120


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise StepError(f"gave up waiting for {what}")
        time.sleep(0.05)


def read(path: Path) -> bytes:
    # A buffered file would ask whether it is a terminal, which is an ioctl.
    with open(path, "rb", buffering=0) as file:
        return file.read()


def detach(path: Path) -> None:
    check_call(libc.umount2(bytes(path), _MNT_DETACH), path)


def mounts() -> list[tuple[str, Path]]:
    lines = map(str.split, Path("/proc/mounts").read_text().splitlines())
    return [(fields[0], Path(fields[1])) for fields in lines]


def label(path: Path) -> str:
    return os.getxattr(path, "security.selinux").decode().split(":")[2]


def status(path: Path = MOUNT) -> Any:
    return json.loads(INIT_AS_SYSTEM.run(SDCARDCTL, "status", path, "--json"))


def load() -> None:
    INIT_FOR_LOADER.run(device.LOADER, device.BPF_OBJECT)
    pins = list(Path("/sys/fs/bpf").glob("*sdcardfsExt*"))
    expect({pin.name.split("_")[0] for pin in pins}, {"link", "map", "prog"}, "the kinds of pin")
    expect({label(pin) for pin in pins}, {"fs_bpf_sdcardfs_ext"}, "the pins' labels")


@contextmanager
def cleaning_up() -> Iterator[None]:
    """Leaves nothing to the next run, whatever this one's policy refused."""
    try:
        yield
    finally:
        for pid in pids_in("sdcardd"):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not pids_in("sdcardd"), "the daemon to die")
        for source, path in mounts():
            if source.startswith("sdcardfs-ext:"):
                detach(path)
        device.replace_packages({})
        for file in (*device.STATE.iterdir(), *LOWER.glob("Games/*")):
            file.unlink()
        with suppress(FileNotFoundError):
            MOUNT.rmdir()


@contextmanager
def volume(tier: str) -> Iterator[None]:
    """Mounts and unmounts as vold does."""
    with cleaning_up():
        VOLD.call(partial(read, CONFIG / "covers"))
        VOLD.call(lambda: MOUNT.mkdir(parents=True))
        options = [f"--mount={MOUNT}", f"--cover-root={STORAGE}", f"--accel={tier}"]
        options += [f"--grants={CONFIG}/grants", f"--covers={CONFIG}/covers"]
        VOLD.run(*DAEMON, "-U", "0", *options, LOWER, "emulated")
        report = status()
        expect(report["accel"], tier, "the tier")
        expect(report["covers"], len(COVERS), "the covers")
        processes = {report["pid"], report["supervisor_pid"]}
        helpers = len(set(pids_in("sdcardd")) - processes)
        expect(helpers, 1 if tier == "bpf" else 2, "the prober and the watchdog in sdcardd")
        yield
        VOLD.call(lambda: detach(MOUNT))
        wait_until(lambda: not pids_in("sdcardd"), "the daemon to end")
        expect(os.path.ismount(GAMES), False, "a cover is left")
        VOLD.call(MOUNT.rmdir)


@cache
def lower_digest() -> str:
    return str(json.loads(subprocess.check_output([*LAUNCH, LOWER / OBB]))["digest"])


def launch(storage: Path, mount: Path) -> None:
    expect((storage / OBB).stat().st_dev, mount.stat().st_dev, "the OBB's device")
    expect(json.loads(GAME.run(*LAUNCH, storage / OBB))["digest"], lower_digest(), "the digest")


def save_game() -> None:
    """Every kind of change, made by the app."""
    draft, save = GAMES / "new/draft", GAMES / "save"
    draft.parent.mkdir()
    with open(draft, "w+b", buffering=0) as file:
        file.write(b"level 1")
        os.posix_fallocate(file.fileno(), 0, mmap.PAGESIZE)
        with mmap.mmap(file.fileno(), 0) as mapping:
            mapping[6:7] = b"2"
            protect(mapping, mmap.PROT_READ)
            mapping.flush()
        fcntl.flock(file, fcntl.LOCK_EX)
        fcntl.lockf(file, fcntl.LOCK_EX)
        file.truncate(7)
        os.fsync(file.fileno())
    draft.rename(save)
    draft.parent.rmdir()
    with open(save, "ab", buffering=0) as file:
        file.write(b"0")
    (GAMES / "scratch").touch()
    (GAMES / "scratch").unlink()
    expect(sorted(os.listdir(GAMES)), [".nomedia", "save"], "the listing")
    os.statvfs(GAMES)
    # The daemon does not own this one's lower file.
    os.utime(STORAGE / OBB, (1, 1))


def download() -> None:
    """These lower files get an owner and a project."""
    patches = (STORAGE / OBB).with_name("patches")
    patches.mkdir()
    (patches / "1").touch()
    (patches / "1").unlink()
    patches.rmdir()


def protect(mapping: mmap.mmap, protection: int) -> None:
    start = ctypes.byref(ctypes.c_char.from_buffer(mapping))
    check_call(libc.mprotect(start, ctypes.c_size_t(len(mapping)), protection), "mprotect")


def other_app_reads() -> bytes | None:
    try:
        return OTHER_APP.call(partial(read, GAMES / "save"))
    except PermissionError:
        return None


def audit_and_grant() -> None:
    uid = str(OTHER_APP.uid)
    with INIT_AS_SYSTEM.start(SDCARDCTL, "audit", MOUNT, "--uid", uid, "--json") as audit:
        try:
            assert audit.stdout and audit.stderr
            audit.stderr.readline()
            expect(pids_in("sdcardctl"), [audit.pid], "the processes in sdcardctl")
            expect(other_app_reads(), None, "the save before a grant")
            verdicts = (json.loads(line).get("verdict") for line in audit.stdout)
            expect("EACCES" in verdicts, True, "the audit shows the refusal")
        finally:
            audit.kill()

    # The second replaces the stored file.
    for level, content in (("read", b"level 20"), ("none", None)):
        INIT_AS_SYSTEM.run(SDCARDCTL, "grant", MOUNT, uid, level)
        expect(other_app_reads(), content, f"the save with grant {level}")
    texts = [file.read_text() for file in device.STATE.iterdir()]
    expect(
        all("com.example.other=dir:" in text for text in texts), True, "the installation's stamp"
    )
    stored = {label(file) for file in device.STATE.iterdir()}
    expect(stored, {"sdcardfs_ext_data_file"}, "the labels of the stored state")


def follow_media_provider() -> None:
    name = f"user.model.{OTHER_APP.uid}"
    os.setxattr(STORAGE.parent, name, b"legacy-read")
    expect(other_app_reads(), b"level 20", "the save with a storage permission")
    os.setxattr(STORAGE.parent, name, b"scoped")
    wait_until(lambda: other_app_reads() is None, "the permission to end")


def read_by_group() -> None:
    ext_obb_rw = 1079
    replace(OTHER_APP, groups=(ext_obb_rw,)).call(partial(read, STORAGE / OBB))


def restore_cover() -> None:
    detach(GAMES)
    wait_until(lambda: status()["covers_restored"] == 1, "the cover to come back")


def restart() -> None:
    os.kill(status()["pid"], signal.SIGKILL)
    wait_until(lambda: status()["restarts"] == 1, "another serving process")


def install_app() -> None:
    known = status()["packages"]
    device.replace_packages({"com.example.new": 10059})
    expect(status()["packages"], known + 1, "the packages after an installation")


def serve(tier: str) -> None:
    with volume(tier):
        install_app()
        launch(STORAGE, MOUNT)
        restart()
        GAME.call(download)
        GAME.call(save_game)
        expect((LOWER / "Games/save").read_bytes(), b"level 20", "the lower file")
        read_by_group()
        follow_media_provider()
        audit_and_grant()
        restore_cover()


def serve_views() -> None:
    with cleaning_up():
        VOLD.run(*DAEMON, "-m", "-w", "-G", "-i", "-o", LOWER.parent, "emulated")
        views = [device.RUNTIME / view / "emulated" for view in device.VIEWS]
        expect(status(views[0])["accel"], "bpf", "the tier")
        launch(views[1] / "0", views[1])
        for view in views:
            VOLD.call(partial(detach, view))
        wait_until(lambda: not pids_in("sdcardd"), "the daemon to end")


def adb_shell(command: str, *, terminal: bool = False) -> str:
    ours, theirs = os.openpty() if terminal else (end.detach() for end in socket.socketpair())
    shell = subprocess.run(
        [device.SHELL, "-c", command], stdin=theirs, stdout=theirs, stderr=theirs, check=False
    )
    os.close(theirs)
    output = os.read(ours, 1 << 16).decode()
    expect(shell.returncode, 0, f"the status of '{command}' ({output})")
    return output


def use_adb() -> None:
    command = f"{SDCARDCTL} status {device.PRIMARY}/Games --json"
    file = "/data/local/tmp/status"
    with volume("none"):
        for call in (
            partial(adb_shell, command),
            partial(adb_shell, command, terminal=True),
            partial(adb_shell, f'echo "$({command})"'),
            partial(adb_shell, f'{command} >{file} && read -r line <{file} && echo "$line"'),
        ):
            expect(json.loads(ADBD.call(call))["accel"], "none", "the tier, through adb")


def take_bug_report() -> None:
    file = Path("/data/local/tmp/bugreport")

    def dump() -> None:
        output = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        command = (str(SDCARDCTL), "doctor", "--json")
        subprocess.run(command, stdout=output, stderr=output, check=False)

    with volume("none"):
        DUMPSTATE.call(dump)
        (report,) = json.loads(file.read_text())["mounts"]
        faults = [name for name, check in report["checks"].items() if not check["ok"]]
        expect(faults, ["kernel"], "the faults in the none tier")


def trespass() -> None:
    """An app tries each thing that is the product's own."""
    with volume("none"):
        (source,) = (source for source, path in mounts() if path == MOUNT)
        attempts: dict[str, Callable[[], object]] = {
            "the control socket": lambda: socket.socket(
                socket.AF_UNIX, socket.SOCK_SEQPACKET
            ).connect(f"\0{source}"),
            "the mount": MOUNT.stat,
            "the grants": partial(read, CONFIG / "grants"),
            "the stored state": lambda: os.listdir(device.STATE),
        }
        for name, attempt in attempts.items():
            with suppress(PermissionError):
                GAME.call(attempt)
                raise StepError(f"an app reached {name}")


STAGES: dict[str, Callable[[], None]] = {
    "loader": load,
    **{tier: partial(serve, tier) for tier in ("bpf", "passthrough", "none")},
    "views": serve_views,
    "adb": use_adb,
    "bugreport": take_bug_report,
    "trespass": trespass,
}


def main() -> None:
    plan = json.loads(Path(sys.argv[1]).read_text())
    os.chdir("/")
    os.umask(0o022)
    loaded = plan["policy"]
    device.set_up(loaded, plan["file_contexts"])
    denials = Denials()
    results = {}
    for name, policy, stage in plan["runs"]:
        start = time.monotonic()
        if policy != loaded:
            device.load_policy(loaded := policy)
        error = None
        try:
            STAGES[stage]()
        except (OSError, StepError, json.JSONDecodeError) as failure:
            error = str(failure)
        results[name] = {"error": error, "denials": denials.take()}
        print(f"{name}: {error or 'passed'} ({time.monotonic() - start:.1f} s)", file=sys.stderr)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
