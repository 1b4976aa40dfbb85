# SPDX-License-Identifier: Apache-2.0
"""extfuse-bindfs, extfuse-mergerfs and extfuse-loggedfs. One guest runs scenario.py for all."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tools import apt, paths
from tools.guest import kernel_choice

EXAMPLES = ("bindfs", "mergerfs", "loggedfs")


@pytest.fixture(scope="module")
def seen(run_in_guest, tmp_path_factory):
    apt.install(["bindfs", "mergerfs"])
    lister = tmp_path_factory.mktemp("list32") / "list32"
    flags = ["-m32", "-O1", "-ffreestanding", "-nostdlib", "-static", "-fuse-ld=lld"]
    source = Path(__file__).with_name("list32.c")
    subprocess.run(["clang-19", *flags, source, "-o", lister], check=True)
    return run_in_guest("scenario.py", lister, options=["--cpus=1"])


def in_each_way(seen, case):
    assert seen[case]["extfuse"] == seen[case]["plain"]
    return seen[case]["extfuse"]


@pytest.mark.parametrize(("name", "limit"), [("stackfs", 250), *((n, 600) for n in EXAMPLES)])
def test_the_library_leaves_an_example_little_to_do(name, limit):
    files = (paths.ROOT / "examples" / name).rglob("*")
    code = [file.read_text() for file in files if file.suffix in (".c", ".cpp", ".h")]
    assert 0 < "".join(code).count("\n") < limit


@pytest.mark.parametrize(
    ("name", "differences"),
    [
        # Like the originals, two are mounted nodev, and bindfs gives ACLs no effect.
        ("bindfs", {"special_files", "access_control_lists"}),
        ("mergerfs", {"special_files"}),
        ("loggedfs", set()),
    ],
)
def test_semantics_are_those_of_ext4(seen, name, differences):
    ext4, ours = seen["semantics"]["ext4"], seen["semantics"][name]
    assert {probe for probe in ext4 if ours[probe] != ext4[probe]} == differences


def check_random_calls(run, config):
    assert run["difference"] is None
    assert run["config"] == config
    outcomes = run["outcomes"]
    assert outcomes["done"] > sum(outcomes.values()) / 5


@pytest.mark.parametrize("tool", ["bindfs", "mergerfs"])
def test_random_calls_end_as_on_debians(seen, tool):
    check_random_calls(seen["random_calls"][tool], "extfuse")


@pytest.mark.full
@pytest.mark.parametrize(("config", "seeds"), [("extfuse", 2), ("plain", 1)])
def test_many_random_calls_end_as_on_debians(run_in_guest, config, seeds):
    apt.install(["bindfs", "mergerfs"])
    arguments = [str(seeds), "300", *["--plain"] * (config == "plain")]
    runs = run_in_guest("differential.py", *arguments, options=["--cpus=1", "--timeout=3600"])
    print(*(f"{name}: {run}" for name, run in runs.items()), sep="\n")
    for run in runs.values():
        check_random_calls(run, config)


def test_a_32_bit_caller_gets_positions_that_fit(seen):
    listings = seen["listings_of_32_bit_callers"]
    # Only Debian's kernel is known to run such programs.
    if listings != "ENOEXEC" or kernel_choice.current().is_default:
        assert listings == {"opt": [0, 137, 137], "allopt": [0, 137, 137], "union": [0, 152, 152]}


def test_writes_clear_set_id_bits_and_change_no_others(seen):
    assert in_each_way(seen, "writes_clear_set_id_bits") == ["-rwxr-x---"] * 3


def test_a_shown_owner_cannot_make_a_program_that_runs_as_the_real_one(seen):
    made = in_each_way(seen, "set_id_files_for_others")
    assert made == ["-rwxr-xr-x 1 0:0 0", "-rwx--x--x 1 0:0 0"]


def test_a_program_of_another_user_cannot_be_mapped_or_opened_up_with_its_bit(seen):
    assert in_each_way(seen, "programs_of_others") == [
        *(None, "EPERM", "EPERM", "EPERM"),
        *("-rws------ 1 0:0 7", "-rwxrwxrwx 1 0:0 7"),
    ]


def test_a_branch_keeps_out_whom_it_denies_and_a_refused_rename_loses_nothing(seen):
    results = in_each_way(seen, "branches_that_deny")
    assert results == [["EACCES", "EACCES"], ["EACCES", "target"], "EACCES"]


def test_a_file_can_be_removed_from_in_front_of_a_directory(seen):
    assert in_each_way(seen, "hidden_copy_of_another_type") == [[None, [], ["name"]]]


def test_each_mirrored_user_is_the_owner(seen):
    assert in_each_way(seen, "mirrored_users") == [
        *("-rw------- 1 2001:0 4", None, None),
        *("EACCES", "EACCES", "EACCES"),
        *("-rw------- 1 2002:0 4", None, None),
    ]


def test_bindfs_maps_and_creates_without_the_server(seen):
    results = ["-rw------- 1 2002:2002 4", "-rw-r--r-- 1 2001:2002 4", "EACCES"]
    assert seen["bindfs_requests"] == [{}, results]


def test_mergerfs_finds_reads_and_writes_on_every_branch_without_the_server(seen):
    assert seen["mergerfs_requests"] == [{}, ["0+", "1+", "2+", 3, "ENOENT"]]


def test_a_link_in_a_branch_leads_nowhere(seen):
    results = in_each_way(seen, "links_in_other_branches")
    assert results == [[[], "ENOENT"], ["ENOTDIR", ["secret"]]]


def test_rights_on_the_shown_copy_give_none_on_another(seen):
    results = in_each_way(seen, "hidden_copies")
    assert results == ["secret", ["EACCES", "EACCES"], "EACCES", "-rw-r--r-- 1 0:0 4"]


def test_a_read_only_branch_stays_as_it_is(seen):
    assert in_each_way(seen, "read_only_branch") == [
        ["EROFS", "EROFS"],
        ["drwxr-x---", True, ["new", "old"]],
        [["old"], True],
        [["new"], False],
    ]


def test_a_renamed_directory_parts_from_its_read_only_copy_at_once(seen):
    assert in_each_way(seen, "rename_that_leaves_a_copy") == [True, False, False, True]


def test_a_refused_rename_or_rmdir_changes_no_branch(seen):
    results = in_each_way(seen, "refused_renames")
    assert results == [["EXDEV", "ENOTEMPTY"], [["file", "half"], ["file", "half", "only"]]]


def test_a_file_can_be_linked_by_any_of_its_names(seen):
    assert in_each_way(seen, "link_after_the_first_name_has_gone") == [None]


def test_a_change_spares_what_is_hidden_under_another_name(seen):
    assert in_each_way(seen, "truncation_by_another_name") == ["", "hidden"]


def test_changes_in_a_branch_show_after_the_timeout(seen):
    before, after = ["second", "ENOENT", ["file"]], ["first", "new", ["file", "new"]]
    assert seen["changes_in_a_branch"] == [*before, *after]


def test_the_log_has_each_operation_once_and_in_order(seen):
    assert in_each_way(seen, "log_of_changes") == [
        *("mkdir /dir", "mknod /dir/a", "open /dir/a", "write /dir/a", "rename /dir/a /dir/b"),
        *("open /dir/b", "rmdir /dir 39", "readdir /dir", "symlink /dir/link"),
        *("readlink /dir/link", "unlink /dir/b"),
    ]


def test_the_log_is_filtered_by_path(seen):
    lines = seen["log_filters"]["paths"]
    assert {line.split()[1] for line in lines} == {"/dir/a", "/dir/b", "/dir/missing", "/other"}
    assert [line for line in lines if "/dir/a" in line] == ["rename /dir/a /dir/b"]
    assert {"getattr /dir/b", "read /dir/b", "release /dir/b", "lookup /dir/missing 2"} < {*lines}


def test_the_log_has_what_the_kernel_refused(seen):
    assert seen["log_filters"]["refused"] == ["access /private 13"]


def test_file_names_stay_text(seen):
    names, text, lines = seen["log_of_strange_names"]
    assert all(line.isprintable() for line in text + lines)
    # The server logs the first of each pair, and the kernel the second.
    expected = [b"/" + bytes.fromhex(name) for name in names for _ in range(2)]
    assert [os.fsencode(json.loads(line)["path"]) for line in lines] == expected
    form = r'[-\d]{10}T[:\d]{8}\.\d{6}Z uid=0 pid=\d+ (?:mknod|open) (".*")'
    assert [os.fsencode(json.loads(re.fullmatch(form, line)[1])) for line in text] == expected


def test_the_log_says_how_many_events_it_lost(seen):
    events = seen["log_that_overflows"]
    dropped = sum(event.get("dropped", 0) for event in events)
    assert dropped > 0
    assert dropped + sum("operation" in event for event in events) == 1000


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_readme_has_the_options_of_help(programs, name):
    usage = subprocess.check_output([programs / f"extfuse-{name}", "--help"], text=True)
    assert usage.startswith(f"usage: extfuse-{name} ")
    pages = ("docs/extending.md", f"examples/{name}/README.md")
    text = "".join((paths.ROOT / page).read_text() for page in pages)
    assert [option for option in re.findall(r" --([\w.-]+)", usage) if option not in text] == []


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("bindfs", ["--mirror-only=bin"], "unknown option '--mirror-only=bin'"),
        ("bindfs", ["-o", "perms=a+r,chown-deny"], "unknown option 'chown-deny'"),
        ("bindfs", ["-u", "no such"], "--force-user names the unknown user 'no such'"),
        ("bindfs", ["--map=1/2:3/2"], "--map maps an id twice, at '3/2'"),
        ("bindfs", ["--map=1/@2"], "needs USER/USER or @GROUP/@GROUP, not '1/@2'"),
        ("bindfs", ["--perms=u+r-w"], "--perms needs changes like chmod's, not 'u+r-w'"),
        ("bindfs", ["--perms=4755"], "--perms takes modes up to 0777"),
        ("mergerfs", ["-o", "moveonenospc=true"], "unknown option 'moveonenospc'"),
        ("mergerfs", ["-o", "category.create=rand"], "takes ff, mfs or epmfs, not 'rand'"),
        ("mergerfs", ["-o", "minfreespace"], "minfreespace needs a value"),
        ("mergerfs", ["a=XX:b", "m"], "a branch is PATH[=RW|RO|NC[,SIZE]], not 'a=XX'"),
        ("loggedfs", ["-c", "loggedfs.xml"], "unknown option '-c'"),
        ("loggedfs", ["--operation=open,eat"], "knows no operation called 'eat'"),
        ("loggedfs", ["--include=("], "--include needs a regular expression, not '('"),
        ("loggedfs", ["--queue=1"], "--queue needs a size from 8K to 256M"),
    ],
)
def test_a_bad_command_line_is_explained(programs, tmp_path, name, arguments, complaint):
    command = [programs / f"extfuse-{name}", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr.splitlines()[0]
