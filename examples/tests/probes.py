# SPDX-License-Identifier: Apache-2.0
"""POSIX semantics. Each probe works in an empty current directory and yields what it sees."""

import errno
import mmap
import os
import socket
import stat
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

ALICE, BOB, STAFF = 2001, 2002, 3000
ACL_ACCESS, ACL_DEFAULT = "system.posix_acl_access", "system.posix_acl_default"
PROBES = {}


def probe(function):
    PROBES[function.__name__] = function
    return function


def observe(directory):
    seen = {}
    for name, function in PROBES.items():
        (directory / name).mkdir()
        (directory / name).chmod(0o777)
        os.chdir(directory / name)
        os.umask(0o022)
        try:
            seen[name] = [repr(value) for value in function()]
        except OSError as error:
            seen[name] = f"failed: {error}"
    os.chdir("/")
    return seen


@contextmanager
def user(uid, *groups):
    os.setgroups(groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups([])


def attempt(call, *arguments):
    try:
        return call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]


def shown(file):
    st = os.stat(file) if isinstance(file, int) else os.lstat(file)
    size = "-" if stat.S_ISDIR(st.st_mode) else st.st_size
    return f"{stat.filemode(st.st_mode)} {st.st_nlink} {st.st_uid}:{st.st_gid} {size}"


def make(name, content=b"", mode=0o666):
    fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, mode)
    os.write(fd, content)
    os.close(fd)


def read(name):
    return Path(name).read_bytes()


def acl(uid, permissions):
    """The owner has everything, `uid` has `permissions`, and the rest have nothing."""
    entries = [(0x01, 7, -1), (0x02, permissions, uid), (0x04, 0, -1), (0x10, 7, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@probe
def ownership():
    os.mkdir("shared")
    os.chown("shared", 0, STAFF)
    os.chmod("shared", 0o2770)
    os.umask(0o027)
    with user(ALICE, STAFF):
        for directory in (".", "shared"):
            make(f"{directory}/file", b"read-only", 0o444)
            os.mkdir(f"{directory}/directory")
            os.symlink("file", f"{directory}/link")
            yield from (shown(f"{directory}/{name}") for name in ("file", "directory", "link"))


@probe
def permissions():
    os.mkdir("sticky")
    os.chmod("sticky", 0o1777)
    with user(ALICE):
        make("sticky/file", b"secret", 0o600)
        yield read("sticky/file")
        yield attempt(os.chown, "sticky/file", BOB, -1)
    with user(BOB):
        yield attempt(read, "sticky/file")
        yield attempt(os.chmod, "sticky/file", 0o666)
        yield attempt(os.unlink, "sticky/file")
    for change in (("sticky/file", 0o644), ("sticky", 0o700)):
        os.chmod(*change)
        with user(BOB):
            yield attempt(read, "sticky/file")


@probe
def set_id_bits():
    changes = [lambda: make("file", b"more"), lambda: os.truncate("file", 1)]
    changes += [lambda: os.chown("file", -1, STAFF)]
    with user(ALICE, STAFF):
        make("file", b"program")
        for change in changes:
            os.chmod("file", 0o6777)
            change()
            yield shown("file")


@probe
def hard_links():
    make("one", b"data")
    os.link("one", "two")
    yield shown("one"), os.path.samefile("one", "two")
    os.chmod("two", 0o600)
    os.unlink("two")
    yield shown("one"), read("one")
    with open("one", "r+b", buffering=0) as file:
        make("other")
        os.rename("other", "one")
        os.fchmod(file.fileno(), 0o640)
        file.truncate(2)
        yield shown(file.fileno()), file.read(), shown("one")


@probe
def symbolic_links():
    os.symlink("file", "link")
    yield os.readlink("link"), attempt(read, "link")
    make("link", b"through")
    os.lchown("link", ALICE, STAFF)
    os.utime("link", ns=(1, 2), follow_symlinks=False)
    yield shown("link"), os.lstat("link").st_mtime_ns, shown("file"), read("link")


@probe
def special_files():
    os.mkfifo("fifo")
    os.mknod("zero", stat.S_IFCHR | 0o644, os.makedev(1, 5))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    yield from map(shown, sorted(os.listdir()))
    with open("zero", "rb", buffering=0) as device:
        yield device.read(2), os.stat("zero").st_rdev


@probe
def directories():
    os.makedirs("a/b")
    names = {f"{index:0100}" for index in range(80)}
    for name in names:
        make(f"a/b/{name}")
    yield sorted(os.listdir("a/b")) == sorted(names), shown("a"), attempt(os.rmdir, "a")
    os.rename("a/b", "b")
    yield shown("a"), shown("."), os.listdir("a"), len(os.listdir("b"))
    os.rmdir("a")
    yield shown("."), attempt(os.stat, "a"), attempt(os.mkdir, "x" * 256)
    directory = os.open("b", os.O_RDONLY)
    yield os.fsync(directory)
    os.close(directory)


@probe
def data():
    content = bytes(range(251)) * 1200
    make("file", content)
    make("file", b"end")
    yield read("file") == content + b"end", os.stat("file").st_blocks > 0
    with open("file", "r+b", buffering=0) as file:
        with mmap.mmap(file.fileno(), 0) as memory:
            memory[4095:4097] = b"XY"
        os.posix_fallocate(file.fileno(), 0, 400_000)
        os.fsync(file.fileno())
    yield read("file")[4094:4098], shown("file")
    os.utime("file", ns=(3, 4))
    yield os.stat("file").st_mtime_ns
    Path("file").write_text("#!/bin/sh\necho ran\n")
    os.chmod("file", 0o755)
    yield os.stat("file").st_mtime_ns > 4, subprocess.check_output("./file")


@probe
def extended_attributes():
    make("file")
    long_name = "user." + "n" * 27
    names = ["user.a", "user.ab", long_name, long_name[:-1], "user.big", "trusted.t"]

    def state():
        return sorted(os.listxattr("file")), [attempt(os.getxattr, "file", n) for n in names]

    yield state()
    # Alone and together, so that some fit the programs' records and some do not.
    for name in names:
        os.setxattr("file", name, b"v" * 200 if name == "user.big" else b"alone")
        yield state()
        os.removexattr("file", name)
    for name in names:
        os.setxattr("file", name, b"" if name == "user.a" else name.encode())
        yield state()
    with user(BOB):
        yield state(), attempt(os.setxattr, "file", "user.a", b"")


@probe
def file_capabilities():
    make("file")
    os.setxattr("file", "security.capability", struct.pack("<5I", 0x02000000, 1, 0, 0, 0))
    yield os.listxattr("file")
    make("file", b"changed")
    yield os.listxattr("file")


@probe
def access_control_lists():
    os.setxattr(".", ACL_DEFAULT, acl(ALICE, 6))
    make("file", b"data")
    yield shown("file")
    for mode in (0o660, 0o600):
        os.chmod("file", mode)
        for uid in (ALICE, BOB):
            with user(uid):
                yield attempt(read, "file")
    os.chown("file", ALICE, STAFF)
    for groups in ([STAFF], []):
        os.chmod("file", 0o2770)
        with user(ALICE, *groups):
            os.setxattr("file", ACL_ACCESS, acl(BOB, 4))
        yield shown("file")
