# SPDX-License-Identifier: Apache-2.0
"""Usage: large_directory.py PARENT COUNT...

For each count, makes, lists and deletes that many files in a new directory, and prints the
nanoseconds of the three phases.
"""

import os
import sys
import time


def measure(path: str, count: int) -> tuple[int, int, int]:
    names = [f"IMG_{number:06}.jpg" for number in range(count)]
    os.mkdir(path)
    directory = os.open(path, os.O_RDONLY)

    start = time.monotonic_ns()
    for name in names:
        os.close(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=directory))
    created = time.monotonic_ns()
    found = os.listdir(directory)
    listed = time.monotonic_ns()
    for name in names:
        os.unlink(name, dir_fd=directory)
    deleted = time.monotonic_ns()

    if sorted(found) != names:
        sys.exit(f"{path} lists {len(found)} names, and not the {count} that were made")
    os.close(directory)
    os.rmdir(path)
    return created - start, listed - created, deleted - listed


if __name__ == "__main__":
    for argument in sys.argv[2:]:
        print(*measure(f"{sys.argv[1]}/{argument}", int(argument)))
