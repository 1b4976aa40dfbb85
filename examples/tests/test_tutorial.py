# SPDX-License-Identifier: Apache-2.0
"""Follows docs/extending.md, from an empty folder outside the checkout."""

import os
import re
import subprocess

from tools import apt, paths


def test_the_new_file_system_works_with_and_without_extfuse(tmp_path):
    apt.install(["pkgconf"])
    page = (paths.ROOT / "docs/extending.md").read_text()
    section = page.split("\n## A new file system\n")[1].split("\n## ")[0]
    *steps, (_, expected) = re.findall(r"^```(\w+)\n(.*?)^```$", section, re.M | re.S)

    # A file is named by the comment on its first line.
    script = "".join(
        text if language == "sh" else f"cat >{text.split()[1]} <<'END'\n{text}END\n"
        for language, text in steps
    )
    result = subprocess.run(
        ["sh", "-ec", script],
        cwd=paths.ROOT,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == expected
