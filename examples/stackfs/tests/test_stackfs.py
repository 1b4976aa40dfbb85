# SPDX-License-Identifier: Apache-2.0
"""stackfs in each configuration. One guest runs scenario.py for all these tests."""

import subprocess

import pytest

CONFIGS = ("base", "opt", "mdopt", "allopt")


@pytest.fixture(scope="module")
def seen(run_in_guest):
    return run_in_guest("scenario.py")


def test_the_probes_work_on_ext4(seen):
    ext4 = seen["semantics"]["ext4"]
    assert [name for name, values in ext4.items() if not isinstance(values, list)] == []
    assert "'-r--r----- 1 2001:3000 9'" in ext4["ownership"]
    assert "'EACCES'" in ext4["permissions"]


@pytest.mark.parametrize("config", CONFIGS)
def test_semantics_are_those_of_ext4(seen, config):
    assert seen["semantics"][config] == seen["semantics"]["ext4"]


def counts(seen, step, request):
    return [seen["requests"][config][step].get(request, 0) for config in CONFIGS]


def test_writes_are_small_then_batched_then_passed_through(seen):
    base, opt, mdopt, allopt = counts(seen, "write", "write")
    # 256 KiB. Background writeback may cut a batch short.
    assert base == 64
    assert 2 <= opt <= 8
    assert 2 <= mdopt <= 8
    assert allopt == 0


def test_reads_are_large_then_passed_through(seen):
    *served, allopt = counts(seen, "read", "read")
    assert all(2 <= reads <= 8 for reads in served), served
    assert allopt == 0


def test_the_programs_answer_the_getxattr_before_each_write(seen):
    assert counts(seen, "write", "getxattr") == [8, 8, 0, 0]


def test_the_programs_answer_getattr_after_a_change(seen):
    assert [count > 0 for count in counts(seen, "write", "getattr")] == [True, True, False, False]


def test_misses_are_cached_then_answered_in_the_kernel(seen):
    assert counts(seen, "miss", "lookup") == [5, 5, 1, 0]


@pytest.mark.parametrize("config", CONFIGS)
def test_stats_tell_what_the_kernel_served(seen, config):
    stats = seen["stats"][config]
    assert stats["config"] == config
    assert ("getxattr" in stats["kernel"]) == (config in ("mdopt", "allopt"))
    assert ("read" in stats["kernel"]) == (config == "allopt")


def test_allopt_follows_the_lower_tree(seen):
    assert seen["lower"] == ["ENOENT", "new", "set below", "EACCES", "ENOENT"]


def test_a_create_cannot_open_a_file_that_the_kernel_has_not_checked(seen):
    assert seen["unseen"] == ["EACCES", "root's"]


@pytest.mark.parametrize("way", ["signal", "umount"])
def test_the_server_and_the_mount_end_together(seen, way):
    assert seen[way] == [True, True]


def test_a_bad_path_is_named(seen):
    assert seen["complaints"] == [
        [1, "stackfs: cannot open /data/none: No such file or directory"],
        [1, "stackfs: cannot mount on /mnt/none: No such file or directory"],
        [1, "stackfs: cannot open /data/none.bpf: No such file or directory"],
        [1, "stackfs: /data is not a stackfs mount"],
    ]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "give SOURCE and MOUNTPOINT"),
        (["--config=fast"], "no configuration called 'fast'"),
        (["--timeout=-1"], "--timeout needs whole seconds, not '-1'"),
        (["--config=mdopt", "--timeout=1", "a", "b"], "mdopt has no --timeout"),
        (["--stats", "a", "b"], "--stats takes one MOUNTPOINT"),
        (["-o"], "unknown option '-o'"),
    ],
)
def test_a_bad_command_line_is_explained(programs, tmp_path, arguments, complaint):
    stackfs = programs / "stackfs"
    result = subprocess.run([stackfs, *arguments], cwd=tmp_path, capture_output=True, check=False)
    assert result.returncode == 1
    assert complaint in result.stderr.decode()
