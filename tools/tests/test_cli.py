# SPDX-License-Identifier: Apache-2.0
import subprocess
import zipfile

import pytest

from tools import demo, paths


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
    ],
)
def test_mistake_gets_one_line(tmp_path, arguments, message):
    (tmp_path / "text.obb").write_text("text")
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
