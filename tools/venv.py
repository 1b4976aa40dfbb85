# SPDX-License-Identifier: Apache-2.0
"""The Python linters and pytest, pinned, in a virtual environment in the cache."""

import sys
from pathlib import Path

from tools import apt, cache
from tools.process import run

_REQUIREMENTS = ("mypy==1.15.0", "pytest==8.3.5", "ruff==0.11.13")


def program(name: str) -> Path:
    def produce(directory: Path) -> None:
        apt.install(["ca-certificates", "python3-venv"])
        run([sys.executable, "-m", "venv", directory])
        run(
            [directory / "bin/pip", "install", "--no-compile", *_REQUIREMENTS],
            failure="installing failed: check that pip can reach its index",
        )

    environment = cache.step("venv", "installing the Python linters", produce, _REQUIREMENTS)
    return environment / "bin" / name
