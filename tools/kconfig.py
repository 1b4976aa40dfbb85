# SPDX-License-Identifier: Apache-2.0
"""Kernel config fragments."""

import re

from tools.process import DevError


def parse(text: str) -> dict[str, str]:
    """The value of each symbol that a fragment or a .config names; "n" if it is not set."""
    values = {}
    for line in text.splitlines():
        if assigned := re.fullmatch(r"(CONFIG_\w+)=(.+)", line):
            values[assigned[1]] = assigned[2]
        elif unset := re.fullmatch(r"# (CONFIG_\w+) is not set", line):
            values[unset[1]] = "n"
        elif line and not line.startswith("#"):
            raise DevError(f"'{line}' is not a line of a kernel config")
    return values


def check(fragments: str, config: str) -> None:
    """Kconfig silently drops a symbol that is misspelt or lacks a dependency. This does not."""
    actual = parse(config)
    lost = [
        f"{symbol}={value} became {actual.get(symbol, 'n')}"
        for symbol, value in parse(fragments).items()
        if actual.get(symbol, "n") != value
    ]
    if lost:
        raise DevError("the kernel's .config differs from kernel/configs", "\n".join(lost))
