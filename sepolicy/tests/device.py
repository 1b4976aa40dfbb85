# SPDX-License-Identifier: Apache-2.0
"""Laying the guest out like a device, with SELinux enforcing."""

import os
import shutil
import subprocess
from pathlib import Path

from sepolicy.tests.domains import GAME, OTHER_APP, check_call, libc

MEDIA_RW = 1023
PACKAGE = "com.example.game"

DAEMON = Path("/system_ext/bin/sdcardfs-ext")
LOADER = Path("/system_ext/bin/sdcardfs-ext-loader")
SDCARDCTL = Path("/system_ext/bin/sdcardctl")
LAUNCHER = Path("/system/bin/obb-launch")
SHELL = Path("/system/bin/sh")
BPF_OBJECT = Path("/system_ext/etc/bpf/sdcardfsExt.bpf")
CONFIG = Path("/system_ext/etc/sdcardfs_ext")
STATE = Path("/data/misc/sdcardfs_ext")
PACKAGES_LIST = Path("/data/system/packages.list")
PROFILES = Path("/data/misc/profiles/ref")
MOUNTS = Path("/mnt/sdcardfs_ext")
RUNTIME = Path("/mnt/runtime")
VIEWS = ("default", "read", "write", "full")

LOWER = Path("/data/media/0")
# The same directory in MediaProvider's mount, and the link to it.
STORAGE = Path("/mnt/user/0/emulated/0")
PRIMARY = Path("/mnt/user/0/self/primary")
COVERS = ("Android/obb", "Games")
OBB = Path(f"Android/obb/{PACKAGE}/main.obb")

_MS_REMOUNT = 32
_MS_BIND = 4096


def load_policy(policy: str) -> None:
    with open("/sys/fs/selinux/load", "wb", buffering=0) as load:
        load.write(Path(policy).read_bytes())


def set_up(policy: str, file_contexts: str) -> None:
    check_call(libc.mount(b"selinuxfs", b"/sys/fs/selinux", b"selinuxfs", 0, None), "selinuxfs")
    check_call(libc.mount(None, b"/proc", None, _MS_REMOUNT, b"hidepid=2,gid=3009"), "/proc")
    load_policy(policy)

    _install_system()
    _install_game()
    links = [path for path in Path("/").iterdir() if path.is_symlink()]
    trees = ["/system", "/system_ext", "/data", "/mnt", "/dev/fuse", "/dev/null", "/dev/ptmx"]
    subprocess.run(["setfiles", "-F", "-m", file_contexts, *trees, *links], check=True)

    _mount_media_provider()
    Path("/sys/fs/selinux/enforce").write_text("1")


def replace_packages(extra: dict[str, int]) -> None:
    """As PackageManager does."""
    new = PACKAGES_LIST.with_suffix(".tmp")
    new.write_text(_packages(extra))
    os.setxattr(new, "security.selinux", os.getxattr(PACKAGES_LIST, "security.selinux"))
    new.rename(PACKAGES_LIST)


def _packages(extra: dict[str, int]) -> str:
    uids = {PACKAGE: GAME.uid, "com.example.other": OTHER_APP.uid, **extra}
    # Only when built for Android does the daemon look in PROFILES by itself.
    return "".join(f"{name} {uid} 0 {PROFILES}/{name} default none\n" for name, uid in uids.items())


def _install_system() -> None:
    views = [RUNTIME / view / "emulated" for view in VIEWS]
    for directory in (DAEMON.parent, SHELL.parent, BPF_OBJECT.parent, CONFIG, STATE, *views):
        directory.mkdir(parents=True)
    for directory in (MOUNTS, STORAGE.parent, PRIMARY.parent, PACKAGES_LIST.parent):
        directory.mkdir(parents=True)
    (PROFILES / "com.example.other").mkdir(parents=True)
    os.chown(STATE, MEDIA_RW, MEDIA_RW)
    PRIMARY.symlink_to(STORAGE)

    for program in (DAEMON, LOADER, SDCARDCTL, LAUNCHER, SHELL):
        shutil.copy(shutil.which(program.name) or program.name, program)
    shutil.copy(os.environ["SDCARDFS_EXT_BPF_OBJECT"], BPF_OBJECT)
    (CONFIG / "grants").write_text(f"{PACKAGE} write Games\n")
    (CONFIG / "covers").write_text("".join(f"{cover}\n" for cover in COVERS))


def _install_game() -> None:
    PACKAGES_LIST.write_text(_packages({}))
    obb = LOWER / OBB
    obb.parent.mkdir(parents=True)
    subprocess.run([LAUNCHER, "generate", "--obb", obb, "--size=1", "--assets=20"], check=True)
    for directory in (LOWER.parent, LOWER, LOWER / "Android", LOWER / "Android/obb"):
        os.chown(directory, MEDIA_RW, MEDIA_RW)
    # As on Android 11 and later, where the daemon therefore needs its capabilities.
    for path in (obb.parent, obb):
        os.chown(path, GAME.uid, GAME.uid)
        path.chmod(0o700)


def _mount_media_provider() -> None:
    """Its model stands in for it, unconfined."""
    command = ["mediaprovider-model", str(LOWER.parent), str(STORAGE.parent)]
    model = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert model.stdout is not None
    model.stdout.readline()
    # vold takes this folder past it.
    lower, upper = (bytes(root / "Android/obb") for root in (LOWER, STORAGE))
    check_call(libc.mount(lower, upper, None, _MS_BIND, None), "Android/obb")
