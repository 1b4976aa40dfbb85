# SPDX-License-Identifier: Apache-2.0
"""Running obb-launch."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sdcardfs_perf.process import CommandError, PerfError, run, run_json

Mode = Literal["obb", "loose"]


@dataclass(frozen=True)
class Content:
    """What a launch loaded, which no mode or file system may change."""

    assets: int
    size: int
    digest: str


@dataclass(frozen=True)
class Launch:
    content: Content
    elapsed_ns: int
    # The CPU time of the whole system during the launch, if the kernel tells.
    busy_ns: int | None


def generate(obb: Path, *, mebibytes: int, assets: int) -> None:
    run(["obb-launch", "generate", "--obb", obb, f"--size={mebibytes}", f"--assets={assets}"])


def unpack(obb: Path, loose: Path) -> None:
    run(["obb-launch", "unpack", "--obb", obb, "--loose", loose])


def launch(mode: Mode, path: Path, uid: int) -> Launch:
    return run_json(
        ["obb-launch", "run", f"--{mode}", path, f"--uid={uid}", "--json"],
        lambda report: Launch(
            Content(report["assets"], report["bytes"], report["digest"]),
            report["elapsed_ns"],
            report.get("busy_ns"),
        ),
    )


def refusal(obb: Path, uid: int) -> str:
    """The error line of a launch that must not find `obb`."""
    try:
        launch("obb", obb, uid)
    except CommandError as error:
        if error.line.endswith(f"stat {obb}: {os.strerror(errno.ENOENT)}"):
            return error.line
        raise PerfError(f"uid {uid} should get ENOENT from stat, but got: {error}") from error
    raise PerfError(f"uid {uid} was not refused {obb}")


def drop_caches() -> None:
    os.sync()
    Path("/proc/sys/vm/drop_caches").write_text("3")
