# SPDX-License-Identifier: Apache-2.0
import pytest

from tools import apt
from tools.process import DevError


def test_missing_names_only_what_is_not_installed():
    assert apt.missing(["dpkg", "sdcardfs-ext-absent"]) == ["sdcardfs-ext-absent"]


def test_without_root_or_sudo_the_error_gives_the_command(monkeypatch):
    monkeypatch.setattr(apt.os, "geteuid", lambda: 1000)
    monkeypatch.setattr(apt.shutil, "which", lambda _: None)
    with pytest.raises(DevError, match=r"as root, run: .*apt-get install sdcardfs-ext-absent$"):
        apt.install(["dpkg", "sdcardfs-ext-absent"])
