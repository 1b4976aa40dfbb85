# SPDX-License-Identifier: Apache-2.0
"""For the scripts that run in the guest: mounts over new directories."""

import json
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


def new_directory(parent):
    path = Path(tempfile.mkdtemp(dir=parent))
    path.chmod(0o755)
    return path


def new_tmpfs(mebibytes):
    path = new_directory("/mnt")
    options = f"size={mebibytes}m,mode=755"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "branch", path], check=True)
    return path


@dataclass
class Mount:
    program: str
    # A directory, or the branches of a union.
    lower: Path | str
    path: Path

    def stats(self):
        return json.loads(subprocess.check_output([self.program, "--stats", self.path]))

    def requests_during(self, action):
        """By type, but for what asking for the counts can itself cost."""
        before = Counter(self.stats()["requests"])
        action()
        sent = Counter(self.stats()["requests"]) - before
        return {name: n for name, n in sent.items() if name not in ("opendir", "releasedir")}


@contextmanager
def serving(program, *options, lower=None):
    mount = Mount(program, lower or new_directory("/data"), new_directory("/mnt"))
    subprocess.run([program, *options, mount.lower, mount.path], check=True)
    try:
        yield mount
    finally:
        if mount.path.is_mount():
            subprocess.run(["umount", mount.path], check=True)


def mounted(config, *options):
    return serving("stackfs", f"--config={config}", *options)
