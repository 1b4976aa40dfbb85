# SPDX-License-Identifier: Apache-2.0
from pathlib import Path

import demo
import pytest
from demo import Content, Launch
from sdcardfs_perf.process import PerfError
from sdcardfs_perf.table import Cost

CONTENT = Content(assets=2, size=10, digest="aa")


def test_the_cost_is_the_busy_time():
    results = demo.Results()
    results.add("bpf", "OBB, cold", Launch(CONTENT, busy_ns=400), 3)
    assert results.costs == {"bpf": {"OBB, cold": Cost(400, 3)}}
    with pytest.raises(PerfError, match="cannot count"):
        results.add("bpf", "OBB, warm", Launch(CONTENT, busy_ns=None), 0)


def test_a_different_digest_is_an_error():
    results = demo.Results()
    results.add("ext4", "OBB, cold", Launch(CONTENT, 1), None)
    with pytest.raises(PerfError, match=r"'bb'.*'aa'"):
        results.add("bpf", "OBB, cold", Launch(Content(2, 10, "bb"), 1), 0)


def test_a_refusal_is_enoent_from_stat(fake_program):
    line = "obb-launch: stat /m/a.obb: No such file or directory"
    fake_program("obb-launch", f"echo '{line}' >&2; exit 1")
    assert demo.refusal(Path("/m/a.obb"), 10058) == line


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("""echo '{"assets": 1, "bytes": 1, "digest": "a", "elapsed_ns": 1}'""", "not refused"),
        ("echo 'stat /m/a.obb: Permission denied' >&2; exit 1", "got: .*Permission denied"),
        ("echo 'open /m/a.obb: No such file or directory' >&2; exit 1", "got: open"),
        ("kill -9 $$", "killed by signal 9"),
    ],
)
def test_nothing_else_is_a_refusal(fake_program, script, message):
    fake_program("obb-launch", script)
    with pytest.raises(PerfError, match=message):
        demo.refusal(Path("/m/a.obb"), 10058)
