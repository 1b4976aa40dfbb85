# SPDX-License-Identifier: Apache-2.0
"""./dev demo: a game's launch on ext4 and in each tier, counted in the guest."""

import zipfile
from pathlib import Path

from tools import build, paths
from tools.guest import qemu
from tools.guest.config import DEFAULT_DATA_SIZE, DEFAULT_TIMEOUT, GIB, Guest
from tools.process import DevError, say, steps_only

_PROGRAMS = ("obb-launch", "sdcardctl", "sdcardfs-ext", "sdcardfs-ext-loader", "sdcardfsExt.bpf")


def demo(obb: Path | None) -> int:
    command = ["python3", "perf/demo.py"]
    needs = []
    size = 0
    if obb:
        size = space_needed(obb)
        needs.append(obb.resolve())
        command += ["--obb", str(obb.resolve())]
    guest = Guest(
        command,
        count=True,
        cpus=1,
        timeout=DEFAULT_TIMEOUT * (1 + size // GIB),
        data_size=DEFAULT_DATA_SIZE + size,
        cwd=paths.ROOT,
        needs=needs,
    )
    guest.choice.require_x86_64("the demo")
    with steps_only(paths.out_dir() / "logs/demo-build.log"):
        build.build_for(guest, _PROGRAMS)
    say("booting the guest...")
    return qemu.run(guest)


def space_needed(obb: Path) -> int:
    """Bytes for a copy of the archive and for its assets as loose files."""
    try:
        with zipfile.ZipFile(obb) as archive:
            assets = [entry for entry in archive.infolist() if not entry.is_dir()]
    except OSError as error:
        raise DevError(f"cannot read {obb}: {error.strerror}") from error
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        raise DevError(f"{obb} is not a zip archive: give --obb an OBB in zip format") from error
    if not assets:
        raise DevError(f"{obb} holds no files: give --obb an OBB with assets in it")
    block = 4096
    return obb.stat().st_size + sum(asset.file_size + block for asset in assets)
