# SPDX-License-Identifier: Apache-2.0
"""Runs in the guest: pjdfstest on each configuration given, with its output as JSON."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from mounts import mounted, new_directory


def keep_mount_from_helpers():
    """pjdfstest remounts with mount(8), and mount.fuse would start another server for that."""
    wrapper = new_directory("/run") / "mount"
    wrapper.write_text(f'#!/bin/sh\nexec {shutil.which("mount")} --internal-only "$@"\n')
    wrapper.chmod(0o755)
    os.environ["PATH"] = f"{wrapper.parent}:{os.environ['PATH']}"


def main(program, *configs):
    keep_mount_from_helpers()
    command = [program, "-c", Path(__file__).with_suffix(".toml"), "-s", "/run"]
    result = {}
    for config in configs:
        result[config] = ""
        # Some tests leak a descriptor, after which not even ext4 can be remounted read-only. So
        # those that remount run again by themselves, and their second results count.
        for only in ([], ["erofs"]):
            with mounted(config) as mount:
                arguments = [*command, "-p", mount.path, *only]
                run = subprocess.run(arguments, stdout=subprocess.PIPE, check=False)
            result[config] += run.stdout.decode()
    print(json.dumps(result))


main(*sys.argv[1:])
