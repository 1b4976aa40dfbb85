# SPDX-License-Identifier: Apache-2.0
"""Waiting for the end of a launch, with scripts for am and logcat."""

import os

import pytest
from sdcardfs_perf.launch_end import LaunchEnd
from sdcardfs_perf.process import PerfError, Shell

START = "100.250 900 901 I ActivityTaskManager: START u0 {act=MAIN cmp=a.game/.Main} from uid 0"
OTHER = "100.900 900 901 I ActivityTaskManager: Fully drawn a.game2/.Main for user 0: +5ms"


@pytest.fixture
def wait(fake_program, tmp_path, monkeypatch):
    """Launches, with these entries in the log. As in logcat, -e looks only at the message."""
    fake_program("am", "echo 'Status: ok'")
    fake_program(
        "logcat",
        f"""
        for pattern; do :; done
        echo '--------- beginning of main'
        while read -r entry; do
            printf '%s\\n' "${{entry#*: }}" | grep -Eq -- "$pattern" && exec echo "  $entry"
        done <{tmp_path}/log
        [ "$1" = -d ] || exit 124
        """,
    )
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/bin:/bin")

    def launch(pattern, *entries):
        (tmp_path / "log").write_text("".join(f"{entry}\n" for entry in entries))
        end = LaunchEnd("a.game", pattern)
        return end.milliseconds(Shell().run(end.around(["am", "start"])))

    return launch


@pytest.mark.parametrize(
    ("tail", "milliseconds"),
    [(": +812ms", 812), (" for user 0: +4s20ms", 4020), (" for user 0: +1m2s3ms", 62003)],
)
def test_fully_drawn_takes_the_systems_own_figure(wait, tail, milliseconds):
    drawn = f"170.000 900 901 I ActivityTaskManager: Fully drawn a.game/.Main{tail}"
    assert wait(None, START, OTHER, drawn) == milliseconds


def test_a_message_is_timed_from_the_activitys_start(wait):
    loaded = "103.750 77 78 I Unity: it's $(loaded): +9ms"
    assert wait(r"it's \$\(loaded", START, OTHER, loaded) == 3500


@pytest.mark.parametrize(
    ("pattern", "entries", "message"),
    [
        (None, [START, OTHER], r"no sign of reportFullyDrawn\(\) within 300 s"),
        ("loaded", [START], "no sign of a message like 'loaded'"),
        ("loaded", ["103.750 7 7 I Unity: loaded"], "does not show the game's start"),
        ("loaded", ["100.100 7 7 I Other: loaded", START], "before the game started"),
    ],
)
def test_anything_else_is_no_launch(wait, pattern, entries, message):
    with pytest.raises(PerfError, match=message):
        wait(pattern, *entries)
