# SPDX-License-Identifier: Apache-2.0
"""Turning an strace log into a script for `fs-workload run replay`.

After its header, each line of a script is VERB LINE SUCCEEDED SLOT A B PATH NEW_PATH. LINE is the
log's, a SLOT stands for an open file, and paths are relative with %XX for odd bytes. The verbs
`directory` and `file` say what exists beforehand, and the others are calls.
"""

import functools
import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from urllib.parse import quote

from sdcardfs_perf import strace
from sdcardfs_perf.process import PerfError, failing_as
from sdcardfs_perf.strace import Call, LogError

_HEADER = "fs-workload replay 1"
_SHARED_STORAGE = r"/sdcard|/mnt/sdcard|/storage/(?:emulated/\d+|self/primary|\w{4}-\w{4})"
# The replay runs in a package's directory already, so the game's own becomes one component.
_PACKAGE_DIRECTORY = re.compile(r"^Android/(data|obb|media)/", re.IGNORECASE)
# As OpenFlags() in replay.cpp has them. Without O_EXCL, a second replay does the same work.
_FLAGS = ("WRONLY", "RDWR", "CREAT", "TRUNC", "APPEND", "DIRECTORY", "PATH", "D?SYNC")

# For each call that takes a path: its verb, and whether a directory's descriptor comes first.
_BY_PATH = {
    **dict.fromkeys(("stat", "lstat", "stat64", "lstat64"), ("stat", False)),
    **dict.fromkeys(("newfstatat", "fstatat64", "statx"), ("stat", True)),
    **dict.fromkeys(("statfs", "statfs64"), ("statfs", False)),
    **dict.fromkeys(("open", "creat"), ("open", False)),
    **dict.fromkeys(("openat", "openat2"), ("open", True)),
    **dict.fromkeys(("faccessat", "faccessat2"), ("access", True)),
    **dict.fromkeys(("renameat", "renameat2"), ("rename", True)),
    **{name: (name, False) for name in ("access", "mkdir", "rmdir", "unlink", "rename", "chdir")},
    **{f"{name}at": (name, True) for name in ("mkdir", "unlink")},
}
_BY_DESCRIPTOR = {
    **dict.fromkeys(("read", "readv", "pread64", "preadv", "preadv2"), "read"),
    **dict.fromkeys(("write", "writev", "pwrite64", "pwritev", "pwritev2"), "write"),
    **dict.fromkeys(("lseek", "_llseek"), "seek"),
    **dict.fromkeys(("fstat", "fstat64"), "fstat"),
    **dict.fromkeys(("getdents", "getdents64"), "list"),
    **dict.fromkeys(("mmap", "mmap2"), "map"),
    **dict.fromkeys(("ftruncate", "ftruncate64"), "truncate"),
    **{name: name for name in ("fsync", "fdatasync")},
}


@dataclass(frozen=True)
class Script:
    text: str
    # Of the tree, with what the calls write.
    files: int
    size: int

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]


@functools.cache
def load(path: Path, root: str | None) -> Script:
    """From a log, or from a script. Only calls below `root`, or shared storage, are kept."""
    with path.open(encoding="latin-1", newline="\n") as file, failing_as(str(path)):
        first = file.readline()
        if header := re.fullmatch(rf"{_HEADER} (\d+) (\d+)\n", first):
            return Script(first + file.read(), int(header[1]), int(header[2]))
        return compile_log(chain([first], file), root)


def compile_log(lines: Iterable[str], root: str | None) -> Script:
    compiler = _Compiler(root)
    for call in strace.calls(lines):
        try:
            compiler.take(call)
        except (IndexError, ValueError) as error:
            raise LogError(call.line, f"{call.name} has unexpected arguments") from error
    if not compiler.lines:
        where = root or "shared storage; --replay-root names another folder"
        raise PerfError(f"no call touches {where}")
    return compiler.script()


@dataclass(eq=False)
class _Node:
    # Where it was when the log began. None if the game made it.
    origin: str | None
    name: str
    is_directory: bool = False
    # As far as the log shows it before the game changed it.
    size: int = 0
    entries: int = 0
    changed: bool = False
    # How many of its first entries the log names.
    known: int = 0
    # By lower-case name. None is a name that the game removed.
    children: dict[str, "_Node | None"] = field(default_factory=dict)

    def holds(self, size: int) -> None:
        self.size = self.size if self.changed else max(self.size, size)


class _Tree:
    """Works out what must exist beforehand for the calls to end as they did."""

    def __init__(self) -> None:
        self.root = _Node("", "", is_directory=True)
        self.initial: list[_Node] = []

    def existing(self, path: str) -> _Node:
        node = self.root
        for name in filter(None, path.split("/")):
            node.is_directory = True
            child = node.children.get(name.lower())
            if not child:
                is_new = node.origin is None or name.lower() in node.children
                child = _Node(None if is_new else posixpath.join(node.origin or "", name), name)
                node.children[name.lower()] = child
                if not is_new:
                    self.initial.append(child)
                    node.known += 1
            node = child
        return node

    def find(self, path: str) -> tuple[_Node | None, str]:
        """And the first spelling of the path, which a case-sensitive baseline needs."""
        node: _Node | None = self.root
        names = []
        for name in filter(None, path.split("/")):
            node = node and node.children.get(name.lower())
            names.append(node.name if node else name)
        return node, "/".join(names)

    def put(self, path: str, node: _Node | None) -> None:
        directory, name = posixpath.split(path)
        parent = self.existing(directory)
        parent.is_directory = parent.changed = True
        parent.children[name.lower()] = node
        if node:
            node.name = name

    def describe(self) -> Iterator[tuple[str, int, str]]:
        """The verb, size and path of each, parents first."""
        for node in (self.root, *self.initial):
            if node.origin:
                yield (
                    ("directory", 0, node.origin)
                    if node.is_directory
                    else ("file", node.size, node.origin)
                )
            # A listing shows how many names a directory has, with "." and "..", but not which.
            for number in range(node.entries - 2 - node.known):
                yield "file", 0, posixpath.join(node.origin or "", f"unopened-{number:08}")


@dataclass(eq=False)
class _OpenFile:
    path: str
    # None outside the root.
    node: _Node | None = None
    slot: int = 0
    descriptors: int = 0
    offset: int = 0
    # The names that the listing in progress has given.
    listed: int | None = None


@dataclass(eq=False)
class _Process:
    """What threads share."""

    files: dict[int, _OpenFile] = field(default_factory=dict)
    closed_by_exec: set[int] = field(default_factory=set)
    directory: str | None = None


class _Compiler:
    def __init__(self, root: str | None) -> None:
        self.lines: list[str] = []
        own = root and re.escape(os.fsencode(root).decode("latin-1").rstrip("/"))
        self._root = re.compile(rf"(?:{_SHARED_STORAGE if own is None else own})(?:/|\Z)")
        self._tree = _Tree()
        self._first = _Process()
        self._processes: dict[int, _Process] = {}
        self._cloning: dict[int, Call] = {}
        self._free_slots: list[int] = []
        self._new_slots = count(1)
        self._written = self._created = 0

    def script(self) -> Script:
        tree = list(self._tree.describe())
        files = len(tree) + self._created
        size = sum(size for _, size, _ in tree) + self._written
        described = [f"{verb} 0 1 0 {size} 0 {_escape(path)} ." for verb, size, path in tree]
        lines = [f"{_HEADER} {files} {size}", *described, *self.lines]
        return Script("\n".join(lines) + "\n", files, size)

    def take(self, call: Call) -> None:
        self._call, self._process = call, self._process_of(call.thread)
        if call.name == strace.CLONING:
            self._cloning[call.thread] = call
        elif call.name in strace.CLONES:
            self._cloning.pop(call.thread, None)
            if call.result and call.result not in self._processes:
                self._processes[call.result] = self._child_of(call)
        elif call.name == strace.EXITED:
            self._exit()
        elif call.name in _BY_PATH and call.error in ("", "ENOENT", "EEXIST"):
            self._by_path(*_BY_PATH[call.name])
        elif call.result is not None and call.name in _BY_DESCRIPTOR:
            self._by_descriptor(_BY_DESCRIPTOR[call.name], call.result)
        elif call.result is not None:
            self._follow_descriptors(call.result)

    def _emit(self, verb: str, slot: int = 0, a: int = 0, b: int = 0, *paths: str) -> None:
        call = self._call
        path, new_path = (*map(_escape, paths), ".", ".")[:2]
        self.lines.append(
            f"{verb} {call.line} {int(not call.error)} {slot} {a} {b} {path} {new_path}"
        )

    # Processes and their descriptors.

    def _process_of(self, thread: int) -> _Process:
        if thread not in self._processes:
            # A child may run before its clone returns. Other strangers were there when strace
            # attached, and are threads of the first process.
            clone = next(reversed(self._cloning.values()), None)
            self._processes[thread] = self._child_of(clone) if clone and thread else self._first
        return self._processes[thread]

    def _child_of(self, clone: Call) -> _Process:
        parent = self._process_of(clone.thread)
        if "CLONE_FILES" in clone.text:
            return parent
        for file in parent.files.values():
            file.descriptors += 1
        return _Process(dict(parent.files), set(parent.closed_by_exec), parent.directory)

    def _exit(self) -> None:
        self._processes[self._call.thread] = _Process()
        if self._process not in self._processes.values() and self._process is not self._first:
            for descriptor in list(self._process.files):
                self._close(descriptor)

    def _install(self, descriptor: int, file: _OpenFile) -> None:
        file.descriptors += 1
        self._close(descriptor)
        self._process.files[descriptor] = file
        if "CLOEXEC" in self._call.text:
            self._process.closed_by_exec.add(descriptor)

    def _close(self, descriptor: int) -> None:
        self._process.closed_by_exec.discard(descriptor)
        if file := self._process.files.pop(descriptor, None):
            file.descriptors -= 1
            if file.node and not file.descriptors:
                self._emit("close", file.slot)
                self._free_slots.append(file.slot)

    def _follow_descriptors(self, result: int) -> None:
        call = self._call
        if call.name == "close":
            self._close(_number(call.arguments[0]))
        elif call.name == "execve":
            for descriptor in sorted(self._process.closed_by_exec):
                self._close(descriptor)
        elif call.name == "fchdir":
            self._process.directory = self._directory(call.arguments[0])
        elif call.name.startswith("dup") or (
            call.name.startswith("fcntl") and "F_DUPFD" in call.text
        ):
            if file := self._file(call.arguments[0]):
                self._install(result, file)
            else:
                self._close(result)

    def _file(self, argument: str) -> _OpenFile | None:
        descriptor = _number(argument)
        described = strace.described_path(argument)
        file = self._process.files.get(descriptor)
        if described is not None and bool(file and file.node) != bool(self._root.match(described)):
            # It was opened before the log began, or by a call that we do not follow.
            self._open(described, descriptor, "O_RDWR" * ("write" in self._call.name))
            return self._process.files[descriptor]
        return file

    def _open(self, whole_path: str, descriptor: int, flags: str) -> None:
        file = _OpenFile(whole_path)
        if (path := self._relative(whole_path)) is not None:
            if (
                "O_CREAT" in flags
                and not self._tree.find(path)[0]
                and re.search("O_EXCL|O_TRUNC", flags)
            ):
                self._create(path)
            file.node = self._tree.existing(path)
            file.node.is_directory |= "O_DIRECTORY" in flags
            file.node.changed |= "O_TRUNC" in flags
            file.slot = self._free_slots.pop() if self._free_slots else next(self._new_slots)
            self._emit("open", file.slot, _flag_bits(flags), 0, self._tree.find(path)[1])
        self._install(descriptor, file)

    # Paths.

    def _directory(self, argument: str) -> str | None:
        if described := strace.described_path(argument):
            return described
        if argument == "AT_FDCWD":
            return self._process.directory
        file = self._file(argument)
        return file.path if file else None

    def _take_path(self, arguments: list[str], has_directory: bool) -> str:
        """Takes it off the front of `arguments`. Empty if it cannot be known."""
        directory = self._directory(arguments.pop(0) if has_directory else "AT_FDCWD")
        path = posixpath.join(directory or "", strace.string(arguments.pop(0)) or "\0")
        is_known = path.startswith("/") and "\0" not in path
        return posixpath.normpath("/" + path.lstrip("/")) if is_known else ""

    def _relative(self, path: str) -> str | None:
        root = self._root.match(path) if path else None
        return _PACKAGE_DIRECTORY.sub(r"Android-\1-", path[root.end() :]) if root else None

    def _create(self, path: str, *, is_directory: bool = False) -> None:
        self._created += 1
        self._tree.put(path, _Node(None, "", is_directory))

    def _by_path(self, verb: str, has_directory: bool) -> None:
        call, rest = self._call, list(self._call.arguments)
        if call.result is None and not call.error:
            return
        if verb == "stat" and has_directory and rest[1] in ('""', "NULL"):
            if call.result is not None and not rest[0].startswith("AT_FDCWD"):
                self._by_descriptor("fstat", 0)
            return
        whole_path = self._take_path(rest, has_directory)
        flags = "O_WRONLY|O_CREAT|O_TRUNC" if call.name == "creat" else ",".join(rest)
        if verb == "chdir":
            self._process.directory = self._process.directory if call.error else whole_path
        elif verb == "open" and call.result is not None:
            # Only -y shows where a symbolic link led.
            is_ours = self._relative(whole_path) is not None
            self._open(
                whole_path if is_ours else call.result_path or whole_path, call.result, flags
            )
        elif (path := self._relative(whole_path)) is not None:
            if verb == "rename":
                self._rename(path, self._relative(self._take_path(rest, has_directory)))
            else:
                self._by_name("rmdir" if "AT_REMOVEDIR" in flags else verb, path, flags)

    def _by_name(self, verb: str, path: str, flags: str) -> None:
        error = self._call.error
        if verb == "mkdir" and not error:
            self._create(path, is_directory=True)
        elif error != "ENOENT":
            node = self._tree.existing(path)
            node.is_directory |= verb in ("mkdir", "rmdir")
            _note_status(node, flags)
        if verb == "open" and error == "EEXIST":
            return
        # X_OK would need modes that the log does not give.
        mode = 4 * ("R_OK" in flags) + 2 * ("W_OK" in flags)
        self._emit(
            verb, 0, _flag_bits(flags) if verb == "open" else mode, 0, self._tree.find(path)[1]
        )
        if verb in ("unlink", "rmdir") and not error:
            self._tree.put(path, None)

    def _rename(self, path: str, new_path: str | None) -> None:
        if new_path is None or self._call.error:
            return
        node = self._tree.existing(path)
        self._tree.existing(posixpath.dirname(new_path))
        old, new = self._tree.find(path)[1], self._tree.find(new_path)[1]
        self._emit("rename", 0, 0, 0, old, new)
        self._tree.put(old, None)
        self._tree.put(new, node)

    # Open files.

    def _by_descriptor(self, verb: str, result: int) -> None:
        call = self._call
        arguments = call.arguments
        file = self._file(arguments[4 if verb == "map" else 0])
        if not file or not (node := file.node):
            return
        a = b = 0
        if verb in ("read", "write"):
            b = _number(arguments[3]) if call.name.startswith("p") else -1
            end = (file.offset if b < 0 else b) + result
            file.offset = end if b < 0 else file.offset
            asked = result if "v" in call.name else _number(arguments[2])
            # A short read before the end of the file would otherwise be a longer one here.
            a = result or asked
            if verb == "write":
                node.changed = True
                self._written += result
            elif result:
                node.holds(end)
        elif verb == "seek":
            a = file.offset = (
                _number(arguments[2].strip("[]")) if call.name == "_llseek" else result
            )
            if "SEEK_END" in call.text:
                node.holds(a - _number(arguments[1]))
        elif verb == "map":
            a, b = _number(arguments[1]), _number(arguments[5])
            # Mappings are often rounded up, so any other sign of the size is better.
            node.holds(0 if node.size > b else a + b)
        elif verb == "truncate":
            a, node.changed = _number(arguments[1]), True
        elif verb == "fstat":
            _note_status(node, call.text)
        elif verb == "list":
            a = _number(arguments[2])
            if not _note_listing(file, node, call):
                return
        self._emit(verb, file.slot, a, b)


def _note_status(node: _Node, status: str) -> None:
    node.is_directory |= "mode=S_IFDIR" in status
    if size := re.search(r"\bstx?_size=(\d+)", status):
        node.holds(int(size[1]))


def _note_listing(file: _OpenFile, node: _Node, call: Call) -> bool:
    """Whether this is the listing's first call."""
    is_first = file.listed is None
    counted = re.search(r"/\* (\d+) entries \*/", call.text)
    listed = (file.listed or 0) + (int(counted[1]) if counted else call.text.count("d_name="))
    file.listed = listed if call.result else None
    node.is_directory = True
    node.entries = node.entries if node.changed else max(node.entries, listed)
    return is_first


def _flag_bits(flags: str) -> int:
    return sum(1 << bit for bit, name in enumerate(_FLAGS) if re.search(f"O_{name}", flags))


def _number(argument: str) -> int:
    digits = argument.partition("<")[0]
    return int(digits, 16 if "x" in digits else 10)


def _escape(path: str) -> str:
    return quote(path, encoding="latin-1") or "."
