# SPDX-License-Identifier: Apache-2.0
"""extfuse_i.h names the driver's files from the lowest up, and none may use a later one."""

import re

from tools import series

FUSE = series.KERNEL_DIR / "fs/fuse"


def upward_uses(header, sources):
    _, *sections = re.split(r"^/\* (extfuse_\w+\.c) \*/$", header, flags=re.MULTILINE)
    files, declarations = sections[::2], sections[1::2]
    found = []
    for level, (owner, text) in enumerate(zip(files, declarations, strict=True)):
        names = set(re.findall(r"^\w.*?\b(\w*extfuse_\w+)(?=[(;])", text, re.MULTILINE))
        names |= set(re.findall(r"^extfuse_\w+", text, re.MULTILINE))
        for user in files[:level]:
            code = re.sub(r"/\*.*?\*/", "", sources[user], flags=re.DOTALL)
            found += [(user, name, owner) for name in names & set(re.findall(r"\w+", code))]
    return found


def test_no_file_uses_a_later_one():
    header = (FUSE / "extfuse_i.h").read_text()
    sources = {path.name: path.read_text() for path in FUSE.glob("*.c")}
    assert upward_uses(header, sources) == []

    sources["extfuse_tag.c"] += "extfuse_attach();"
    assert upward_uses(header, sources) == [("extfuse_tag.c", "extfuse_attach", "extfuse_attach.c")]
