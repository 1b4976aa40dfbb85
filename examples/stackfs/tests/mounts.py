# SPDX-License-Identifier: Apache-2.0
"""For the scripts that run in the guest: a stackfs mount over a new directory of /data."""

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


@dataclass
class Mount:
    lower: Path
    path: Path

    def stats(self):
        return json.loads(subprocess.check_output(["stackfs", "--stats", self.path]))

    def requests_during(self, action):
        """By type, but for what asking for the counts can itself cost."""
        before = Counter(self.stats()["requests"])
        action()
        sent = Counter(self.stats()["requests"]) - before
        return {name: n for name, n in sent.items() if name not in ("opendir", "releasedir")}


@contextmanager
def mounted(config, *options):
    mount = Mount(new_directory("/data"), new_directory("/mnt"))
    command = ["stackfs", f"--config={config}", *options, mount.lower, mount.path]
    subprocess.run(command, check=True)
    try:
        yield mount
    finally:
        if mount.path.is_mount():
            subprocess.run(["umount", mount.path], check=True)
