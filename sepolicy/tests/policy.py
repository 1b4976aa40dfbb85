# SPDX-License-Identifier: Apache-2.0
"""Compiling the shipped rules over the model of the platform in base/."""

import re
from pathlib import Path

from tools.process import run

PACKAGES = ("checkpolicy", "m4", "policycoreutils")

BASE = Path(__file__).with_name("base")
SHIPPED = Path(__file__).parent.parent / "private"
BTF = SHIPPED.with_name("btf")


def shipped_rules() -> str:
    files = sorted([*SHIPPED.glob("*.te"), *BTF.glob("*.te")])
    return "".join(path.read_text() for path in files)


def build(output: Path, *, without: str = "", adding: str = "") -> Path:
    """Compiles to `output`, leaving out the one shipped rule that starts with `without`."""
    rules = shipped_rules()
    if without:
        rules, count = re.subn(rf"^{re.escape(without)}[^;]*;", "", rules, flags=re.MULTILINE)
        if count != 1:
            raise ValueError(f"{count} shipped rules start with '{without}'")
    shipped = output.with_suffix(".te")
    shipped.write_text(rules + adding)

    sources = [BASE / "macros", BASE / "declarations", BASE / "platform.te", shipped]
    sources += [BASE / "contexts", SHIPPED / "genfs_contexts", BTF / "genfs_contexts"]
    conf = output.with_suffix(".conf")
    conf.write_text(run(["m4", "--fatal-warnings", *sources]))
    run(["checkpolicy", "--mls", "--handle-unknown=deny", "--output", output, conf])
    return output


def file_contexts(output: Path) -> Path:
    output.write_text("".join((place / "file_contexts").read_text() for place in (BASE, SHIPPED)))
    return output
