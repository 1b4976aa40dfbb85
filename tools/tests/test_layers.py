# SPDX-License-Identifier: Apache-2.0
import pytest

from tools import layers, lint, paths
from tools.process import DevError

HEADERS = (
    *(f"sdcardfs-ext/{name}/a.h" for name in ("daemon", "fs", "state", "lower", "util", "testing")),
    *("bpf_progs/include/rules.h", "libextfuse/include/extfuse/mount.h"),
)


def tree(root, file, include):
    for name, text in (dict.fromkeys(HEADERS, "") | {file: f"// A\n#include {include}\n"}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize(
    ("file", "include"),
    [
        ("sdcardfs-ext/fs/b.cpp", '"fs/a.h"'),
        ("sdcardfs-ext/fs/b.cpp", '"util/a.h"'),
        ("sdcardfs-ext/fs/b.cpp", "<linux/fs.h>"),
        ("sdcardfs-ext/fs/b_test.cpp", '"testing/a.h"'),
        ("sdcardfs-ext/policy/b.h", "<rules.h>"),
        ("sdcardfs-ext/sdcardctl/b.cpp", '"util/a.h"'),
        ("examples/x/b.cpp", "<extfuse/mount.h>"),
        ("tests/fuzzers/b.cpp", '"daemon/a.h"'),
    ],
)
def test_an_include_from_below_passes(tmp_path, file, include):
    assert layers.check(tree(tmp_path, file, include), [file]) == []


@pytest.mark.parametrize(
    ("file", "include", "includer", "included"),
    [
        ("sdcardfs-ext/fs/b.h", '"daemon/a.h"', "fs", "daemon"),
        ("sdcardfs-ext/fs/b.h", "<daemon/a.h>", "fs", "daemon"),
        ("sdcardfs-ext/fs/b.h", '"../daemon/a.h"', "fs", "daemon"),
        ("sdcardfs-ext/fs/b.cpp", '"testing/a.h"', "fs", "testing"),
        ("sdcardfs-ext/state/b.h", '"lower/a.h"', "state", "lower"),
        ("sdcardfs-ext/lower/b_test.cpp", '"state/a.h"', "lower", "state"),
        ("sdcardfs-ext/sdcardctl/b.cpp", '"fs/a.h"', "sdcardctl", "fs"),
        ("bpf_progs/b.c", '"util/a.h"', "bpf_progs", "sdcardfs-ext"),
        ("libextfuse/b.cpp", '"sdcardfs-ext/util/a.h"', "libextfuse", "sdcardfs-ext"),
        ("libextfuse/b.cpp", "<rules.h>", "libextfuse", "bpf_progs"),
        ("examples/x/b.cpp", '"../../sdcardfs-ext/util/a.h"', "examples", "sdcardfs-ext"),
    ],
)
def test_an_include_against_the_layers_is_named(tmp_path, file, include, includer, included):
    (finding,) = layers.check(tree(tmp_path, file, include), [file])
    assert finding.startswith(f"{file}:2: {includer}/ must not include from {included}/ (")


@pytest.mark.parametrize("header", ["examples/y/a.h", "libextfuse/mirror/a.h"])
def test_an_example_has_only_what_any_user_of_the_library_has(tmp_path, header):
    file = "examples/x/b.cpp"
    root = tree(tmp_path, file, f'"../../{header}"')
    (root / header).parent.mkdir(parents=True, exist_ok=True)
    (root / header).touch()
    (finding,) = layers.check(root, [file])
    assert "an example includes only" in finding


def test_a_new_folder_must_be_given_a_layer(tmp_path):
    file = "sdcardfs-ext/new/b.cpp"
    (finding,) = layers.check(tree(tmp_path, file, "<vector>"), [file])
    assert "is in no layer" in finding


def test_lint_fails_on_a_finding(tmp_path, monkeypatch):
    file = "sdcardfs-ext/util/b.h"
    monkeypatch.setattr(lint, "source_files", lambda: [file])
    check = lint.checks()["layers"]
    monkeypatch.setattr(paths, "ROOT", tree(tmp_path, file, '"fs/a.h"'))
    with pytest.raises(DevError) as error:
        check()
    assert "util/ must not include from fs/" in error.value.output
