# SPDX-License-Identifier: Apache-2.0
"""Runs in the guest: unpacks and builds libbpf on each mount, and prints the requests as JSON."""

import hashlib
import json
import subprocess
import sys

from mounts import mounted

# No timeout runs out. That favours Opt, and keeps its counts independent of the machine's speed.
MOUNTS = (("opt", "--timeout=86400"), ("mdopt",), ("allopt",))


def measure(mount, archive):
    def step(*command):
        return mount.requests_during(lambda: subprocess.check_call(command, stdout=sys.stderr))

    library = mount.path / "tools/lib/bpf/libbpf.a"
    make = ["make", "-s", "CC=gcc-12", "HOSTCC=gcc-12", "EXTRA_CFLAGS=-O0"]
    return {
        "unpack": step("tar", "-xf", archive, "-C", mount.path),
        "build": step(*make, "-C", library.parent, library),
        "library": hashlib.sha256(library.read_bytes()).hexdigest(),
    }


def main(archive):
    result = {}
    for config, *options in MOUNTS:
        with mounted(config, *options) as mount:
            result[config] = measure(mount, archive)
    print(json.dumps(result))


main(*sys.argv[1:])
