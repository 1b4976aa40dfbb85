# SPDX-License-Identifier: Apache-2.0
"""Runs in the guest: pjdfstest on each file system given, with its output as JSON."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from mounts import mounted, new_directory, serving


def mounting(name):
    """A configuration of stackfs, or a program with the options that suit the suite best."""
    if name.endswith("bindfs"):
        return serving(name)
    if name.endswith("mergerfs"):
        # New files go to the second, and have their directories made there.
        options = "allow_other,use_ino,minfreespace=0,category.create=ff"
        return serving(
            name, "-o", options, lower=f"{new_directory('/data')}=NC:{new_directory('/data')}"
        )
    return mounted(name)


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
            with mounting(config) as mount:
                arguments = [*command, "-p", mount.path, *only]
                run = subprocess.run(arguments, stdout=subprocess.PIPE, check=False)
            result[config] += run.stdout.decode()
    print(json.dumps(result))


main(*sys.argv[1:])
