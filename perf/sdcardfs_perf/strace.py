# SPDX-License-Identifier: Apache-2.0
"""Reading the log of `strace -f`, with or without timestamps and the paths of -y."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from sdcardfs_perf.process import PerfError

# The thread, then whatever -t, -r, -n and -i add.
_PREFIX = re.compile(
    r"(?:\[pid +(\d+)(?:<.*?>)?\] |(\d{1,7})(?:<.*?>)? )? *"
    r"(?:(?:[\d:.]+|\(\+ *[\d.]+\)|\[ *[0-9a-f?]+\]) +)*"
)
# On a terminal, strace's own messages may interrupt a line.
_MESSAGE = re.compile(r"(?:\.?/[\w./-]*)?strace: Process \d+ (?:attached|detached)[\w ]*\n")
_NOTE = re.compile(r"--- .* ---|\[ Process PID=.* \]|\S*strace: .*| > .*| \| .*")
_EXIT = re.compile(r"\+\+\+ .* \+\+\+")
_UNFINISHED = re.compile(r"(\w+\(.*) <(?:unfinished|detached|pid changed to \d+) \.\.\.>")
_RESUMED = re.compile(r"<\.\.\. (\w+) resumed> ?(.*)")
# Greedy, since a string may hold anything. strace escapes the "<" of a path that follows.
_CALL = re.compile(r"(\w+)\((.*)\) += (-?\d+|0x[0-9a-f]+|\?)(<[^>]*>\S*)?(?: (E[A-Z0-9_]+)?.*)?")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|<[/\\][^>]*>|/\*.*?\*/|[^"<,/()\[\]{}]+|.')
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-f]{2})|(.))")
_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "v": "\v", "f": "\f"}

# Stand among the calls: a thread has ended, or has begun a clone that has not returned yet.
EXITED = "+++"
CLONING = "cloning"
CLONES = ("clone", "clone3", "fork", "vfork")


class LogError(PerfError):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


@dataclass(frozen=True)
class Call:
    line: int
    # 0 where the log does not say.
    thread: int
    name: str
    # All between the parentheses.
    text: str = ""
    # None if it failed or never returned.
    result: int | None = None
    error: str = ""
    # What -y says of the descriptor that it returned.
    result_path: str | None = None

    @cached_property
    def arguments(self) -> list[str]:
        arguments, depth = [""], 0
        for token in _TOKEN.findall(self.text):
            depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
            if token == "," and depth == 0:
                arguments.append("")
            else:
                arguments[-1] += token
        return [argument.strip() for argument in arguments]


def unescape(text: str) -> str:
    """Each character of the result stands for one byte."""

    def byte(escape: re.Match[str]) -> str:
        octal, hexadecimal, letter = escape.groups()
        if letter:
            return _LETTERS.get(letter, letter)
        return chr((int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF)

    return _ESCAPE.sub(byte, text)


def string(argument: str) -> str | None:
    """None for NULL, or an address that strace could not read."""
    return unescape(argument[1:-1]) if argument[:1] == argument[-1:] == '"' else None


def described_path(descriptor: str) -> str | None:
    """The path in `3</a/b>`, or whatever else -y put there."""
    found = re.search(r"<([^<>]*)", descriptor)
    return unescape(found[1]) if found else None


def calls(lines: Iterable[str]) -> Iterator[Call]:
    """In the order in which they returned. The lines are in Latin-1, and keep their ends."""
    unfinished: dict[int, str] = {}
    for number, line in _whole_lines(lines):
        prefix = _PREFIX.match(line)
        assert prefix
        thread, text = int(prefix[1] or prefix[2] or 0), line[prefix.end() :]
        if resumed := _RESUMED.fullmatch(text):
            text = _take_start(unfinished, thread, resumed[1], number) + resumed[2]
        if begun := _UNFINISHED.fullmatch(text):
            unfinished[thread] = begun[1]
            if begun[1].partition("(")[0] in CLONES:
                yield Call(number, thread, CLONING, begun[1])
        elif _EXIT.fullmatch(text):
            yield Call(number, thread, EXITED)
        elif _NOTE.fullmatch(text) or _NOTE.fullmatch(line):
            continue
        elif call := _CALL.fullmatch(text):
            name, arguments, value, description, error = call.groups("")
            result = None if error or value == "?" else int(value, 16 if "x" in value else 10)
            yield Call(number, thread, name, arguments, result, error, described_path(description))
        else:
            raise LogError(number, f"not a whole line of strace's: {line[:60]!r}")


def _whole_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    carried, number = "", 0
    for number, line in enumerate(lines, start=1):
        if "strace: " in line:
            line = _MESSAGE.sub("", line)  # noqa: PLW2901
        carried += line
        if carried.endswith("\n"):
            if text := carried.rstrip("\r\n"):
                yield number, text
            carried = ""
    if carried:
        raise LogError(number, f"the log ends in the middle of a line: {carried[:60]!r}")


def _take_start(unfinished: dict[int, str], thread: int, name: str, line: int) -> str:
    # On a terminal, strace names no thread while it traces only one. execve changes the number.
    unnamed = thread == 0 or name == "execve"
    for candidate in (thread, *(list(unfinished) if unnamed else [0])):
        if unfinished.get(candidate, "").startswith(f"{name}("):
            return unfinished.pop(candidate)
    raise LogError(line, f"{name} is resumed, but the log lacks its start")
