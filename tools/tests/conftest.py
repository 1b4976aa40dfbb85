# SPDX-License-Identifier: Apache-2.0
import pytest


@pytest.fixture
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SDCARDFS_EXT_CACHE", str(tmp_path / "cache"))
