# SPDX-License-Identifier: Apache-2.0
import pytest


@pytest.fixture
def fake_program(tmp_path, monkeypatch):
    """Installs shell scripts as the only programs in PATH."""
    directory = tmp_path / "bin"
    directory.mkdir()
    monkeypatch.setenv("PATH", str(directory))

    def install(name, script):
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)

    return install
