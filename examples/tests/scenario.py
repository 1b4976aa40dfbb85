# SPDX-License-Identifier: Apache-2.0
"""Runs in the guest, and prints what test_examples.py judges as JSON."""

import errno
import json
import mmap
import os
import select
import signal
import stat
import struct
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import differential
import probes
from mounts import new_directory, new_tmpfs, serving
from probes import ALICE, BOB, STAFF, attempt, make, read, shown, user

WAYS = {"extfuse": ["--timeout=3600"], "plain": ["--timeout=3600", "--plain"]}
STRANGE_NAMES = [b'a\n"b" \\ \x1b[2J', b"\xff\xc0\xaf\xed\xa0\x80", "\u202e\x85é€😀".encode()]
CASES = {}


def in_each_way(function):
    """Its results must be the same with and without ExtFUSE."""
    CASES[function.__name__] = lambda: {way: list(function(*WAYS[way])) for way in WAYS}


def once(function):
    CASES[function.__name__] = function


def branches(count=2):
    made = [new_directory("/data") for _ in range(count)]
    for branch in made:
        branch.chmod(0o777)
    return made


def union(trees, *options, modes=None):
    modes = modes or ["RW"] * len(trees)
    lower = ":".join(f"{tree}={mode}" for tree, mode in zip(trees, modes, strict=True))
    return serving("extfuse-mergerfs", "--minfreespace=0", *options, lower=lower)


@contextmanager
def inside(directory):
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir("/")


@once
def semantics():
    seen = {"ext4": probes.observe(new_directory("/data"))}
    with serving("extfuse-bindfs") as mount:
        seen["bindfs"] = probes.observe(mount.path)
    with union(branches(), modes=["NC", "RW"]) as mount:
        seen["mergerfs"] = probes.observe(mount.path)
    with serving("extfuse-loggedfs", "--log-file=/dev/null") as mount:
        seen["loggedfs"] = probes.observe(mount.path)
    return seen


@once
def random_calls():
    return {
        "bindfs": differential.bindfs("mirrored", 0, 100),
        "mergerfs": differential.mergerfs("ff", 0, 100),
    }


@once
def listings_of_32_bit_callers():
    """On ext4, whose own positions have 64 bits for a 64-bit server."""
    first, second = branches()
    for number in range(150):
        make((first, second)[number % 10 == 0] / f"name-{number}")

    def listed(mounting):
        with mounting as mount:
            run = subprocess.run([sys.argv[1]], cwd=mount.path, capture_output=True, check=False)
        names = run.stdout.split()
        return run.returncode, len(names), len(set(names))

    try:
        subprocess.run([sys.argv[1]], stdout=subprocess.DEVNULL, check=False)
    except OSError as error:
        return errno.errorcode[error.errno]
    seen = {c: listed(serving("stackfs", f"--config={c}", lower=first)) for c in ("opt", "allopt")}
    return seen | {"union": listed(union([first, second]))}


@in_each_way
def writes_clear_set_id_bits(*options):
    """Under --perms, whose modes must not reach the source."""
    with serving("extfuse-bindfs", "--perms=a+w", *options) as mount:
        for number, flags in enumerate((os.O_APPEND, os.O_TRUNC, os.O_DIRECT)):
            make(mount.lower / f"{number}", b"program")
            os.chmod(mount.lower / f"{number}", 0o6750)
            with user(BOB):
                fd = os.open(mount.path / f"{number}", os.O_WRONLY | flags)
                if flags != os.O_TRUNC:
                    os.write(fd, mmap.mmap(-1, 4096))
                os.close(fd)
            yield stat.filemode(os.stat(mount.lower / f"{number}").st_mode)


@in_each_way
def set_id_files_for_others(*options):
    arguments = [f"--mirror={BOB}", "--create-for-user=0", "--create-for-group=0", *options]
    with serving("extfuse-bindfs", *arguments) as mount, inside(mount.path):
        with user(BOB):
            make("made", mode=0o755)
            os.close(os.open("at-once", os.O_CREAT, 0o6755))
            os.chmod("made", 0o6711)
        yield from (shown(mount.lower / name) for name in ("at-once", "made"))


def set_acl(path, *entries):
    """Gives everything to the owner, the group and others. An entry is (uid, permission bits)."""
    users = [(2, bits, uid) for uid, bits in entries]
    rest = [(4, 7, -1), *[(16, 7, -1)] * bool(users), (32, 7, -1)]
    value = b"".join(struct.pack("<HHi", *entry) for entry in [(1, 7, -1), *users, *rest])
    os.setxattr(path, "system.posix_acl_access", struct.pack("<I", 2) + value)


@in_each_way
def programs_of_others(*options):
    with serving("extfuse-bindfs", f"--force-user={ALICE}", *options) as mount, inside(mount.path):
        for name, owner in (("roots", 0), ("own", ALICE)):
            make(mount.lower / name, b"program")
            os.chown(mount.lower / name, owner, owner)
            os.chmod(mount.lower / name, 0o4700)
        with user(ALICE):
            for name in ("own", "roots"):
                yield attempt(lambda path: os.close(os.open(path, os.O_RDWR)), name)
        with user(BOB):
            yield attempt(set_acl, "roots")
            yield attempt(os.setxattr, "roots", "system.nfs4_acl", b"")
        yield shown(mount.lower / "roots")
        with user(ALICE):
            set_acl("roots")
        yield shown(mount.lower / "roots")


@in_each_way
def branches_that_deny(*options):
    first, second = branches()
    for branch in (first, second):
        for name in ("acl", "group", "dir", "private", "private/open"):
            (branch / name).mkdir()
            os.chmod(branch / name, 0o777)
        make(branch / "dir/old", branch.name.encode())
    make(first / "dir/target", b"target")
    for name in ("acl/secret", "group/secret", "loose"):
        make(second / name, b"secret")
    set_acl(second / "acl", (BOB, 0))
    os.chown(second / "group", 0, STAFF)
    for name, mode in (("group", 0o707), ("dir", 0o755), ("private", 0o700)):
        os.chmod(second / name, mode)
    with union([first, second], *options) as mount, inside(mount.path), user(BOB, STAFF):
        yield attempt(read, "acl/secret"), attempt(read, "group/secret")
        yield attempt(os.rename, "dir/old", "dir/target"), read("dir/target").decode()
        yield attempt(os.rename, "loose", "private/open/new")


@in_each_way
def hidden_copy_of_another_type(*options):
    first, second = branches()
    make(first / "name")
    (second / "name").mkdir()
    with union([first, second], *options) as mount:
        yield attempt(os.unlink, mount.path / "name"), os.listdir(first), os.listdir(second)


@in_each_way
def mirrored_users(*options):
    with serving("extfuse-bindfs", f"--mirror={ALICE}:{BOB}", "-p", "go=", *options) as mount:
        (mount.lower / "sticky").mkdir()
        os.chmod(mount.lower / "sticky", 0o1777)
        for uid in (ALICE, BOB):
            make(mount.lower / f"sticky/{uid}", b"data")
        for uid in (ALICE, STAFF, BOB):
            with user(uid):
                yield attempt(shown, mount.path / f"sticky/{BOB}")
                yield attempt(os.utime, mount.path / f"sticky/{BOB}", (1, 1))
                yield attempt(os.unlink, mount.path / f"sticky/{uid}")


@once
def bindfs_requests():
    options = [f"--force-user={BOB}", "--perms=go=", f"--create-for-user={ALICE}"]
    with serving("extfuse-bindfs", *options) as mount:
        make(mount.lower / "old", b"data")
        seen = []

        def use():
            with user(BOB):
                make(mount.path / "new", read(mount.path / "old"))
                seen.extend([shown(mount.path / "new"), shown(mount.lower / "new")])
            with user(ALICE):
                seen.append(attempt(read, mount.path / "new"))

        return mount.requests_during(use), seen


@once
def mergerfs_requests():
    """Cold, on three kinds of file system whose inode numbers collide."""
    trees = [new_tmpfs(1), new_tmpfs(1), new_directory("/data")]
    for number, tree in enumerate(trees):
        (tree / "a/b").mkdir(parents=True)
        make(tree / f"a/b/{number}", b"%d" % number)
    with union(trees) as mount:
        files = [mount.path / f"a/b/{number}" for number in range(3)]
        seen = []

        def use():
            for file in files:
                make(file, b"+")
            seen.extend(read(file).decode() for file in files)
            seen.append(len({os.stat(file).st_ino for file in files}))
            seen.append(attempt(read, mount.path / "a/b/missing"))

        return mount.requests_during(use), seen


@in_each_way
def links_in_other_branches(*options):
    first, second = branches()
    outside = new_directory("/data")
    make(outside / "secret", b"secret")
    (first / "dir").mkdir()
    (second / "dir").symlink_to(outside)
    with union([first, second], "--category.create=ff", *options, modes=["NC", "RW"]) as mount:
        yield os.listdir(mount.path / "dir"), attempt(read, mount.path / "dir/secret")
        yield attempt(make, mount.path / "dir/new"), os.listdir(outside)


@in_each_way
def hidden_copies(*options):
    """Bob owns what is shown, and root the rest."""
    first, second = branches()
    for branch, mode in ((first, 0o777), (second, 0o700)):
        (branch / "private/open").mkdir(parents=True)
        os.chmod(branch / "private", mode)
        os.chmod(branch / "private/open", 0o777)
        make(branch / "file", b"data")
    make(second / "private/open/secret", b"secret")
    os.chown(first / "file", BOB, BOB)
    with union([first, second], *options) as mount, inside(mount.path):
        # Root first, so that the names are cached.
        yield read("private/open/secret").decode()
        with user(BOB):
            yield attempt(read, "private/open/secret"), attempt(os.unlink, "private/open/secret")
            yield attempt(make, "private/open/new")
            os.chmod("file", 0o4777)
            os.truncate("file", 0)
    yield shown(second / "file")


@in_each_way
def read_only_branch(*options):
    first, second = branches()
    (second / "dir").mkdir()
    make(second / "dir/old", b"old")
    with union([first, second], "--category.create=ff", *options, modes=["RW", "RO"]) as mount:
        with inside(mount.path / "dir"):
            before = os.stat(".").st_ino
            yield attempt(make, "old", b"more"), attempt(os.unlink, "old")
            make("new")
            os.chmod(".", 0o750)
            yield shown(".").split()[0], os.stat("../dir").st_ino == before, sorted(os.listdir())
        os.rename(mount.path / "dir", mount.path / "moved")
        for name in ("dir", "moved"):
            yield os.listdir(mount.path / name), attempt(os.access, mount.path / name / "old", 0)


@in_each_way
def rename_that_leaves_a_copy(*options):
    first, second = branches()
    (second / "dir").mkdir()
    make(second / "dir/old")
    mounting = union([first, second], "--category.create=ff", *options, modes=["RW", "RO"])
    with mounting as mount, inside(mount.path):
        make("dir/new", read("dir/old"))
        os.rename("dir", "moved")
        yield from map(os.path.exists, ("moved/new", "moved/old", "dir/new", "dir/old"))


@in_each_way
def refused_renames(*options):
    first, second = branches()
    for branch in (first, second):
        make(branch / "file", branch.name.encode())
        (branch / "half").mkdir()
    (second / "only").mkdir()
    make(first / "half/file")
    with union([first, second], *options) as mount, inside(mount.path):
        yield attempt(os.rename, "file", "only/file"), attempt(os.rmdir, "half")
    yield sorted(os.listdir(first)), sorted(os.listdir(second))


@in_each_way
def link_after_the_first_name_has_gone(*options):
    with union(branches(), *options, modes=["NC", "RW"]) as mount, inside(mount.path), user(BOB):
        make("first")
        os.link("first", "second")
        os.unlink("first")
        yield attempt(os.link, "second", "third")


@in_each_way
def truncation_by_another_name(*options):
    first, second = branches()
    make(first / "one", b"shown")
    make(second / "one", b"hidden")
    os.link(first / "one", first / "two")
    with union([first, second], *options) as mount:
        os.chmod(mount.path / "one", 0o644)
        os.truncate(mount.path / "two", 0)
    yield from (read(branch / "one").decode() for branch in (first, second))


@once
def changes_in_a_branch():
    first, second = branches()
    make(second / "file", b"second")
    with union([first, second], "--timeout=0") as mount, inside(mount.path):
        seen = [read("file").decode(), attempt(read, "new"), os.listdir()]
        make(first / "file", b"first")
        make(second / "new", b"new")
        return [*seen, read("file").decode(), read("new").decode(), sorted(os.listdir())]


def logged(action, *options):
    """The lines, once the server has ended. `action` also gets the server's pid."""
    log = new_directory("/data") / "log"
    with serving("extfuse-loggedfs", f"--log-file={log}", *options) as mount:
        os.chmod(mount.lower, 0o777)
        stats = mount.stats()
        server = os.pidfd_open(stats["pid"])
        with inside(mount.path):
            action(stats["pid"])
    assert select.select([server], [], [], 60)[0]
    return log.read_bytes().decode().splitlines()


def some_of_each(_pid):
    with user(BOB):
        os.mkdir("dir")
        make("dir/a", b"data")
        os.rename("dir/a", "dir/b")
        read("dir/b")
        attempt(os.rmdir, "dir")
        os.listdir("dir")
        os.symlink("b", "dir/link")
        os.readlink("dir/link")
        attempt(os.stat, "dir/missing")
        os.unlink("dir/b")
    with user(ALICE):
        make("other", b"data")


def summary(lines):
    keys = ("operation", "path", "new_path", "errno")
    return [" ".join(str(e[key]) for key in keys if key in e) for e in map(json.loads, lines)]


@in_each_way
def log_of_changes(*options):
    operations = "mkdir,mknod,open,write,rename,rmdir,readdir,symlink,readlink,unlink"
    options = ["--json", f"--uid={BOB}", f"--operation={operations}", *options]
    return summary(logged(some_of_each, *options))


@once
def log_filters():
    def refused(_pid):
        make("private", mode=0o600)
        with user(BOB):
            attempt(read, "private")

    by_path = ["--json", "--include=^/dir/", "--include=other", "--exclude=/[al]"]
    return {
        "paths": summary(logged(some_of_each, *by_path)),
        "refused": summary(logged(refused, "--json", f"--uid={BOB},{ALICE}")),
    }


@once
def log_of_strange_names():
    def use(_pid):
        for name in STRANGE_NAMES:
            make(name)

    options = ["--operation=mknod,open"]
    names = [name.hex() for name in STRANGE_NAMES]
    return names, logged(use, *options), logged(use, "--json", *options)


@once
def log_that_overflows():
    def use(pid):
        fd = os.open("file", os.O_CREAT)
        os.kill(pid, signal.SIGSTOP)
        tasks = Path(f"/proc/{pid}/task")
        while any("State:\tT" not in (task / "status").read_text() for task in tasks.iterdir()):
            os.sched_yield()
        for _ in range(1000):
            os.read(fd, 1)
        os.kill(pid, signal.SIGCONT)
        os.close(fd)

    return list(map(json.loads, logged(use, "--json", "--operation=read", "--queue=8K")))


print(json.dumps({name: CASES[name]() for name in sys.argv[2:] or CASES}))
