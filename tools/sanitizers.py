# SPDX-License-Identifier: Apache-2.0
"""Builds with ASan and UBSan, or with TSan, each in a directory of its own."""

from collections.abc import Sequence
from pathlib import Path

from tools import apt, paths
from tools import build as ordinary

SANITIZERS = {"address": "address,undefined", "thread": "thread"}


def build(kind: str, targets: Sequence[str]) -> Path:
    """Returns the directory of the programs."""
    apt.install(["libclang-rt-19-dev"])
    out_dir = paths.out_dir() / f"sanitize-{kind}"
    ordinary.build_sanitized(out_dir, SANITIZERS[kind], targets)
    return out_dir / "bin"
