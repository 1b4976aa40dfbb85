# SPDX-License-Identifier: Apache-2.0
"""An app that saves its state for ever, and prints what it has been told is on the disk.

Usage: power_cut_writer.py DIRECTORY..., each of which gets a process of its own.
"""

import hashlib
import itertools
import mmap
import os
import sys

UID = 10057
RECORD = 5000


def record(number: int) -> bytes:
    return number.to_bytes(8, "little") + hashlib.shake_128(b"%d" % number).digest(RECORD - 8)


def save_for_ever(directory: str) -> None:
    os.setgroups([])
    os.setgid(UID)
    os.setuid(UID)
    os.makedirs(directory)
    os.chdir(directory)
    here = os.open(".", os.O_RDONLY)
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    mapped = os.open("mapped", os.O_RDWR | os.O_CREAT)
    os.fsync(os.open("..", os.O_RDONLY))

    for number in itertools.count():
        data = record(number)
        # Nobody waits for this one. It is there for fsck to find half done.
        with open(f"cache-{number % 3}", "wb") as cache:
            cache.write(data * 20)

        with open("state.new", "wb", buffering=0) as state:
            state.write(data)
            os.fsync(state.fileno())
        os.rename("state.new", "state")
        os.fsync(here)
        confirm(directory, "state", number)

        os.write(log, data)
        os.fdatasync(log)
        confirm(directory, "log", number)

        os.ftruncate(mapped, (number + 1) * RECORD)
        with mmap.mmap(mapped, 0) as memory:
            memory[-RECORD:] = data
            memory.flush()
        confirm(directory, "mapped", number)


def confirm(directory: str, name: str, number: int) -> None:
    os.write(1, f"{directory}/{name} {number}\n".encode())


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        if os.fork() == 0:
            save_for_ever(argument)
    os.wait()
    sys.exit("a writer has stopped")
