# SPDX-License-Identifier: Apache-2.0
"""Running the daemon's suite on the host's own kernel, in the tiers that need no patches."""

from pathlib import Path

from tools.process import Command

# The suite works in /data/local/tmp. This gives it one, in a root that only it sees.
_IN_PRIVATE_ROOT = r"""
work=$1; shift
mkdir "$work/root" "$work/tmp"
chmod 1777 "$work/tmp"
mount -t tmpfs -o mode=755 root "$work/root"
mount --make-unbindable "$work/root"
cd "$work/root"
for entry in /*; do
    if [ -L "$entry" ]; then
        cp -P "$entry" .
    elif [ -d "$entry" ] && [ "$entry" != /data ]; then
        mkdir ".$entry"
        mount --rbind "$entry" ".$entry"
    fi
done
mkdir -p data/local/tmp
mount --bind "$work/tmp" data/local/tmp
mount --make-private .
pivot_root . .
umount --lazy .
cd /
"$@"
"""


def command(program: Command, work: Path) -> Command:
    """Needs root and /dev/fuse. `work` is an empty directory, for the lower trees."""
    # Few hosts can fold case, and the BPF programs are never for a host's kernel.
    settings = ["SDCARDFS_EXT_TEST_NO_CASEFOLD=1", "SDCARDFS_EXT_BPF_OBJECT=/nonexistent"]
    # No daemon outlives a pid namespace.
    private = ["unshare", "--mount", "--pid", "--mount-proc", "--kill-child"]
    return [*private, "sh", "-ec", _IN_PRIVATE_ROOT, "sh", work, "env", *settings, *program]
