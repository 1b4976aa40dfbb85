# SPDX-License-Identifier: Apache-2.0
"""Where the checkout, the build output and the shared cache are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def out_dir() -> Path:
    return Path(os.environ.get("SDCARDFS_EXT_OUT") or ROOT / "out").resolve()


def bin_dir() -> Path:
    return out_dir() / "bin"


def cmake_dir() -> Path:
    return out_dir() / "cmake"


def cache_dir() -> Path:
    if override := os.environ.get("SDCARDFS_EXT_CACHE"):
        return Path(override).resolve()
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base, "sdcardfs-ext").resolve()
