# SPDX-License-Identifier: Apache-2.0
"""Makes the same seeded random calls on Debian's tool and on ours, over equal trees."""

import json
import os
import random
import stat
import sys
from collections import Counter
from contextlib import ExitStack

from mounts import new_directory, new_tmpfs, serving
from probes import attempt, make, user

# Every Debian has these users, each with a group of the same number and no other.
ROOT, DAEMON, BIN, SYS = USERS = (0, 1, 2, 3)
NAMES = "abcdef"
MODES = (0o777, 0o777, 0o777, 0o775, 0o755, 0o770, 0o666, 0o644, 0o640, 0o600, 0o444, 0o1777)

BINDFS = {
    "forced": ["--force-user=daemon", "--force-group=bin", "--perms=u+rwX:g=u,of-wx,od=rD"],
    "mapped": ["--map=daemon/bin:bin/sys:@daemon/@sys", "--create-with-perms=g+w,of-r,ud+x"],
    "mirrored": ["--mirror=daemon:@bin", "--perms=0640,a+X", "--create-for-user=sys"],
    "created": ["-o", "create-for-user=bin,create-for-group=daemon,map=sys/bin,perms=a+rwX"],
    "unchanged": [],
}
# The options, and each branch's size in MiB and mode.
MERGERFS = {
    "epmfs": ("minfreespace=1M", [(8, "RW"), (32, "RW"), (16, "RW")]),
    "ff": ("category.create=ff,minfreespace=12M", [(8, "RW"), (32, "NC"), (16, "RW"), (64, "RO")]),
    "mfs": ("category.create=mfs,minfreespace=1M", [(8, "RW"), (64, "RO"), (16, "RW,2M")]),
    "scarce": ("minfreespace=12M", [(8, "RW"), (32, "NC"), (16, "RW")]),
}


def fill(root, rng, *, share, dir_modes=(0o777, 0o2777)):
    """Gives whether each path is a directory. That, and its owner and mode if so, never vary."""
    found = {}

    def descend(relative, depth):
        for name in NAMES[:5]:
            path = f"{relative}{name}"
            if rng.random() > share:
                continue
            is_dir = name in "ab" and depth < 2
            traits = random.Random(path) if is_dir else rng
            if is_dir:
                (root / path).mkdir()
            else:
                make(root / path, rng.randbytes(rng.randrange(1, 20)))
            os.chown(root / path, traits.choice(USERS), traits.choice(USERS))
            os.chmod(root / path, traits.choice(dir_modes if is_dir else MODES[:-1]))
            found[path] = is_dir
            if is_dir:
                descend(f"{path}/", depth + 1)

    root.chmod(0o777)
    descend("", 0)
    return found


def shown(path):
    st = os.lstat(path)
    sizes = () if stat.S_ISDIR(st.st_mode) else (st.st_size, st.st_nlink)
    # Other times are those of the call.
    return stat.filemode(st.st_mode), st.st_uid, st.st_gid, *sizes, min(st.st_mtime, 1000)


def contents(root):
    """Without the times of directories, which the two tools set apart when they copy one."""
    found = {}
    for path in sorted(root.rglob("*")):
        if path.is_symlink():
            more = os.readlink(path)
        else:
            names = sorted(os.listxattr(path))
            more = path.is_file() and path.read_bytes(), [(n, os.getxattr(path, n)) for n in names]
        found[str(path.relative_to(root))] = shown(path)[: 3 if path.is_dir() else None], more
    return found


def through(path, flags, mode, action, *arguments):
    fd = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode)
    try:
        return action(fd, *arguments)
    finally:
        os.close(fd)


CALLS = {
    "create": lambda p, c: through(p, os.O_WRONLY | os.O_CREAT | c.flag, c.mode, os.write, c.data),
    "mkdir": lambda p, c: os.mkdir(p, c.mode | 0o100),
    "mknod": lambda p, c: os.mknod(p, stat.S_IFSOCK | c.mode),
    "symlink": lambda p, c: os.symlink("nowhere", p),
    "write": lambda p, c: through(p, os.O_RDWR | c.flag, 0, os.pwrite, c.data, c.number),
    "ftruncate": lambda p, c: through(p, os.O_WRONLY, 0, os.ftruncate, c.number),
    "read": lambda p, c: through(p, os.O_RDONLY, 0, os.read, 100),
    "list": lambda p, c: sorted(os.listdir(p)),
    "readlink": lambda p, c: os.readlink(p),
    "access": lambda p, c: os.access(p, c.number % 8, effective_ids=True),
    "truncate": lambda p, c: os.truncate(p, c.number),
    "chmod": lambda p, c: os.chmod(p, c.mode),
    "chown": lambda p, c: os.lchown(p, *c.owner),
    "utime": lambda p, c: os.utime(p, (1, c.number), follow_symlinks=False),
    "setxattr": lambda p, c: os.setxattr(p, "user.a", c.data),
    "getxattr": lambda p, c: os.getxattr(p, "user.a"),
    "removexattr": lambda p, c: os.removexattr(p, "user.a"),
    "link": lambda p, c: os.link(p, c.other, follow_symlinks=False),
    "rename": lambda p, c: os.rename(p, c.other),
    "unlink": lambda p, c: os.unlink(p),
    "rmdir": lambda p, c: os.rmdir(p),
}
MAKERS = ("create", "mkdir", "mknod", "symlink")
READERS = ("read", "list", "readlink", "access", "getxattr")
EITHER = ("rename", "chmod", "chown", "utime", "setxattr", "getxattr", "access")
WEIGHTED = [*CALLS, "create", "create", "mkdir", "rename", "rename"]


class Call:
    def __init__(self, rng, known):
        def old_path(is_dir):
            """Now and then, one of the wrong type."""
            fitting = [path for path in known if known[path] == is_dir or rng.random() < 0.05]
            return rng.choice(fitting or NAMES)

        def new_path():
            parent = f"{old_path(True)}/" if rng.random() < 0.8 else ""
            return f"{parent}{rng.choice(NAMES)}{rng.choice(('', '1', '2'))}"

        self.name = rng.choice(WEIGHTED)
        self.uid = rng.choice(USERS)
        is_dir = self.name in ("list", "rmdir") or (self.name in EITHER and rng.random() < 0.25)
        self.path = new_path() if self.name in MAKERS else old_path(is_dir)
        self.other = new_path() if self.name in ("link", "rename") else self.path
        self.mode = rng.choice(MODES)
        self.umask = rng.choice((0, 0, 0o022, 0o027))
        self.flag = rng.choice((0, os.O_APPEND, os.O_TRUNC))
        self.data = rng.randbytes(rng.randrange(1, 20))
        self.number = rng.randrange(40)
        self.owner = rng.choice((-1, *USERS)), rng.choice(USERS)

    def on(self, root):
        os.chdir(root)
        os.umask(self.umask)
        with user(self.uid):
            result = attempt(CALLS[self.name], self.path, self)
            seen = [attempt(shown, path) for path in (self.path, self.other)]
        return result, [each[:3] if each[0][0] == "d" else each for each in seen]


def compare(seed, steps, known, theirs, ours, lowers, is_excused):
    """`lowers` are pairs of their tree and ours."""
    rng = random.Random(seed)
    outcomes = Counter()
    try:
        for step in range(steps):
            call = Call(rng, known)
            if is_excused(call):
                outcomes["excused"] += 1
                continue
            expected, got = call.on(theirs.path), call.on(ours.path)
            if expected != got:
                return {"difference": f"step {step}, {vars(call)}: {expected} there, {got} here"}

            failed = isinstance(expected[0], str) and expected[0].startswith("E")
            outcomes[expected[0] if failed else "done"] += 1
            for path, seen in zip((call.path, call.other), expected[1], strict=True):
                if seen == "ENOENT":
                    known.pop(path, None)
                elif isinstance(seen, tuple):
                    known[path] = seen[0].startswith("d")
    finally:
        os.chdir("/")
        os.umask(0o022)

    for there, here in [*lowers, (theirs.path, ours.path)]:
        expected, got = contents(there), contents(here)
        for path in sorted(expected | got):
            if expected.get(path) != got.get(path):
                return {
                    "difference": f"{here}/{path}: {expected.get(path)} there, {got.get(path)} here"
                }
    return {"difference": None, "outcomes": outcomes, "config": ours.stats()["config"]}


def bindfs_excuses(call):
    """The calls in which extfuse-bindfs differs on purpose: see its README."""
    return call.name in MAKERS and call.mode & stat.S_ISVTX


def bindfs(name, seed, steps, *ours):
    options = BINDFS[name]
    with ExitStack() as stack:
        uncached = ["-o", "attr_timeout=0,entry_timeout=0"]
        mounts = []
        for command in (["bindfs", *uncached], ["extfuse-bindfs", *ours]):
            lower = new_directory("/data")
            known = fill(lower, random.Random(seed), share=0.9)
            mounts.append(stack.enter_context(serving(*command, *options, lower=lower)))
        lowers = [[mount.lower for mount in mounts]]
        return compare(seed, steps, known, *mounts, lowers, bindfs_excuses)


def union_excuses(branches, modes, keeps_paths):
    """The calls in which extfuse-mergerfs differs on purpose: see its README."""
    writable = {branch for branch, mode in zip(branches, modes, strict=True) if mode != "RO"}

    def having(path):
        return [branch for branch in branches if os.path.lexists(branch / path)]

    def is_partly_empty(path):
        dirs = [branch / path for branch in having(path) if (branch / path).is_dir()]
        return len({not os.listdir(each) for each in dirs}) > 1

    def is_below_unequal_copies(path):
        while path := os.path.dirname(path):
            if len({shown(branch / path)[:3] for branch in having(path)}) > 1:
                return True
        return False

    def is_excused(call):
        if call.uid != ROOT and any(map(is_below_unequal_copies, {call.path, call.other})):
            return True
        copies = having(call.path)
        if call.name in READERS:
            return False
        if copies and copies[0] not in writable:
            return call.name in ("create", "write", "ftruncate") or len(copies) > 1
        if len(copies) > 1 and call.name not in ("rename", "unlink", "rmdir"):
            st = os.lstat(copies[0] / call.path)
            if st.st_nlink > 1 and not stat.S_ISDIR(st.st_mode):
                return True
        if call.name == "rmdir":
            return is_partly_empty(call.path)
        if call.name not in ("rename", "link"):
            return False
        parents = having(os.path.dirname(call.other))
        movable = {branch in parents for branch in copies if branch in writable}
        if keeps_paths and len(movable) > 1:
            return True
        targets = having(call.other)
        is_full = any((t / call.other).is_dir() and os.listdir(t / call.other) for t in targets)
        return call.name == "rename" and (is_full or not writable.issuperset(targets))

    return is_excused


def mergerfs(name, seed, steps, *ours):
    options, layout = MERGERFS[name]
    modes = [mode for _, mode in layout]
    # Where mergerfs copies a directory, it loses the set-group-ID bit.
    keeps_paths = "category" not in options
    with ExitStack() as stack:
        uncached = ["-o", "cache.attr=0,cache.entry=0"]
        mounts, trees = [], []
        for command in (["mergerfs", *uncached], ["extfuse-mergerfs", *ours]):
            rng = random.Random(seed)
            trees.append([new_tmpfs(size) for size, _ in layout])
            known = {}
            for tree in trees[-1]:
                known |= fill(tree, rng, share=0.5, dir_modes=(0o777, 0o2777)[: 1 + keeps_paths])
            lower = ":".join(f"{tree}={mode}" for tree, mode in zip(trees[-1], modes, strict=True))
            mount = serving(*command, "-o", f"allow_other,use_ino,{options}", lower=lower)
            mounts.append(stack.enter_context(mount))
        is_excused = union_excuses(trees[0], modes, keeps_paths)
        return compare(seed, steps, known, *mounts, zip(*trees, strict=True), is_excused)


def run_all(seeds, steps, *ours):
    runs = [(bindfs, name) for name in BINDFS] + [(mergerfs, name) for name in MERGERFS]
    return {
        f"{run.__name__} {name} {seed}": run(name, f"{name} {seed}", steps, *ours)
        for run, name in runs
        for seed in seeds
    }


if __name__ == "__main__":
    print(json.dumps(run_all(range(int(sys.argv[1])), int(sys.argv[2]), *sys.argv[3:])))
