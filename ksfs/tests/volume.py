# SPDX-License-Identifier: Apache-2.0
"""In the guest: an image on a loop device, which kSFS or the usual driver mounts."""

import ctypes
import errno
import os
import stat
import subprocess
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

MKFS = {"exfat": ["mkfs.exfat"], "ntfs": ["mkfs.ntfs", "--fast"]}
# ntfsfix looks at little. ntfsresize compares the bitmap with the clusters that files have.
CHECKS = {
    "exfat": [["fsck.exfat", "-n"]],
    "ntfs": [["ntfsfix", "-n"], ["ntfsresize", "--info", "--no-progress-bar"]],
}
_libc = ctypes.CDLL(None, use_errno=True)


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def _call(function, *arguments):
    if function(*(os.fsencode(a) if isinstance(a, str | Path) else a for a in arguments)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def sync_volume(path):
    fd = os.open(path, os.O_RDONLY)
    _call(_libc.syncfs, fd)
    os.close(fd)


def error_of(function, *arguments):
    """The name of the errno with which the call fails, or None."""
    try:
        function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return None


def contents(top):
    """What any two drivers must agree on, for each path below `top`."""
    found = {}
    for folder, folders, files in os.walk(top, onerror=_raise):
        for name in folders + files:
            path = f"{folder}/{name}"
            status = os.lstat(path)
            facts = [stat.S_IFMT(status.st_mode), int(status.st_mtime), status.st_rdev]
            if stat.S_ISLNK(status.st_mode):
                facts.append(os.readlink(path))
            elif stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    facts += [status.st_size, status.st_nlink, zlib.crc32(file.read())]
            found[path.removeprefix(str(top))] = facts
    return found


def _raise(error):
    raise error


class Volume:
    def __init__(self, driver, image):
        self.driver = driver
        self.image = image
        self.device = run("losetup", "--find", "--show", image).strip()
        self.path = Path(tempfile.mkdtemp(dir="/mnt"))

    @classmethod
    def format(cls, driver, mebibytes, *options):
        with tempfile.NamedTemporaryFile(dir="/dev/shm", delete=False) as image:
            image.truncate(mebibytes << 20)
        volume = cls(driver, image.name)
        run(*MKFS[driver], *options, volume.device)
        return volume

    def pulled(self):
        """The card as it would be if it were pulled now."""
        _, image = tempfile.mkstemp(dir="/dev/shm")
        run("cp", "--sparse=always", self.image, image)
        return Volume(self.driver, image)

    @contextmanager
    def mounted(self, options=""):
        data = f"driver={self.driver},{options}"
        _call(_libc.mount, self.device, self.path, "ksfs", ctypes.c_ulong(0), data)
        try:
            yield self.path
        finally:
            _call(_libc.umount2, self.path, 0)

    @contextmanager
    def mounted_by_peer(self, options="rw"):
        """By Linux's exfat, or by ntfs-3g."""
        if self.driver == "exfat":
            run("mount", "-i", "-t", "exfat", "-o", f"utf8,{options}", self.device, self.path)
        else:
            # It writes the last of its changes before it answers the unmount.
            run("ntfs-3g", "-o", options, self.device, self.path)
        try:
            yield self.path
        finally:
            _call(_libc.umount2, self.path, 0)

    def verify(self):
        """The checkers find nothing, and both drivers read the same. Returns that."""
        for check in CHECKS[self.driver]:
            run(*check, self.device)
        with self.mounted() as top:
            assert not is_read_only(top)
            ours = contents(top)
        with self.mounted_by_peer("ro") as top:
            theirs = contents(top)
        different = {p for p in ours | theirs if ours.get(p) != theirs.get(p)}
        assert not different, [(p, ours.get(p), theirs.get(p)) for p in sorted(different)[:5]]
        return ours


def is_read_only(path):
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def remount_writable(path):
    ms_remount = 32
    _call(_libc.mount, None, path, None, ctypes.c_ulong(ms_remount), None)
