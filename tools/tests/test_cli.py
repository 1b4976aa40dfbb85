# SPDX-License-Identifier: Apache-2.0
import subprocess
import sys
import zipfile

import pytest

from tools import demo, paths
from tools.process import DevError, progress, steps_only


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "--obb", "absent.obb"], "cannot read absent.obb: No such file"),
        (["demo", "--obb", "."], "Is a directory"),
        (["demo", "--obb", "text.obb"], "text.obb is not a zip archive"),
        (["demo", "--obb", "empty.obb"], "empty.obb holds no files"),
        (["vm", "--"], "name a command"),
        (["vm", "--arch", "arm64", "--kernel", "stock", "--", "true"], "no stock kernel for arm64"),
        (["vm", "--arch", "armhf", "--kernel", "debug", "--", "true"], "no debug kernel for armhf"),
        (["vm", "--kernel-image", "absent", "--", "true"], "absent: No such file"),
        (["vm", "--kernel-image", "text.obb", "--", "true"], "text.obb is not a kernel"),
        (["test", "--kernel-image", "text.obb"], "text.obb is not a kernel"),
        (["vm", "--kernel-image", "Image", "--arch", "x86_64", "--", "true"], "is for arm64"),
        (["vm", "--kernel-image", "Image", "--kernel", "debug", "--", "true"], "patched or stock"),
        (["demo", "--kernel-image", "Image"], "only the x86-64 guest"),
        (["bench", "--kernel-image", "Image"], "only the x86-64 guest"),
    ],
)
def test_mistake_gets_one_line(tmp_path, arguments, message):
    (tmp_path / "text.obb").write_text("text")
    (tmp_path / "Image").write_bytes(bytes(0x38) + b"ARM\x64")
    zipfile.ZipFile(tmp_path / "empty.obb", "w").close()
    result = subprocess.run(
        [paths.ROOT / "dev", *arguments], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert message in line


def test_data_has_room_for_the_unpacked_assets(tmp_path):
    with zipfile.ZipFile(tmp_path / "game.obb", "w", zipfile.ZIP_DEFLATED) as obb:
        obb.writestr("asset", bytes(1 << 20))
    assert demo.space_needed(tmp_path / "game.obb") > 1 << 20


def test_a_step_gets_one_line_until_it_fails(tmp_path, capsys):
    def build():
        with steps_only(tmp_path / "log"):
            with progress("compiling"):
                sys.stderr.write("[1/2] main.cpp\n")
            raise DevError("the build failed", "no such symbol")

    with pytest.raises(DevError, match="the build failed; see .*/log") as failure:
        build()
    assert capsys.readouterr().err == "dev: compiling...\n"
    assert "[1/2] main.cpp" in (tmp_path / "log").read_text()
    assert failure.value.output == (tmp_path / "log").read_text() + "no such symbol"
