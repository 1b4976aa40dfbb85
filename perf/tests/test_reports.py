# SPDX-License-Identifier: Apache-2.0
"""results.json, compare, the page and the profiles."""

import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sdcardfs_perf import charts, cli, page, profiler, results, summary
from sdcardfs_perf.process import PerfError
from sdcardfs_perf.results import Place, Results, Sample, Setup, Workload


def run(costs, unit="ns", name="stat", parameters=""):
    places = [Place(place, place == "bpf") for place in costs]
    workloads = [Workload(name, "launch", "a stat", parameters)]
    samples = [
        Sample(name, place, round_, 10, cost, requests={"lookup": 5})
        for place, each in costs.items()
        for round_, cost in enumerate(each)
    ]
    setup = Setup("host", unit, "Linux", "a CPU", "ext4", 3, places, workloads)
    return Results(setup, "./dev bench", "abc", "today", samples)


def test_a_ratio_pairs_the_rounds():
    ratio = run({"ext4": [100, 1000, 200], "bpf": [150, 1500, 320, 9]}).ratio("stat", "bpf")
    assert ratio == results.Spread(1.5, 1.5, 1.6, rounds=3)


def test_the_table_and_the_page_say_what_a_column_is():
    shown = run({"ext4": [100], "model": [70]})
    shown.setup.places[1] = Place("model", note="a model")
    shown.setup = replace(shown.setup, where="cover", renames=True)
    for text in (summary.table(shown), page.render(shown, {})):
        assert "model: a model." in text
        assert re.search("under a cover .* with a rename", text)


def test_a_run_that_ended_early_claims_only_its_finished_rounds():
    one = summary.table(run({"ext4": [100], "bpf": [150]}))
    assert "One round" in one
    assert "±" not in one
    assert "Medians of 1 to 2 " in summary.table(run({"ext4": [100, 110], "bpf": [150]}))


def test_results_come_back_from_their_file_with_fields_of_a_later_version(tmp_path):
    saved = run({"ext4": [1], "bpf": [2]})
    saved.save(tmp_path / "results.json")
    fields = json.loads((tmp_path / "results.json").read_text())
    fields["samples"][0]["new"] = fields["new"] = 1
    (tmp_path / "results.json").write_text(json.dumps(fields))
    assert results.load(tmp_path) == saved


def test_a_full_disk_leaves_the_earlier_results(tmp_path):
    path = tmp_path / "results.json"
    run({"ext4": [1]}).save(path)
    Path(f"{path}.new").symlink_to("/dev/full")
    with pytest.raises(PerfError, match=r"results\.json: No space left on device"):
        run({"ext4": [1, 2]}).save(path)
    assert len(results.load(path).samples) == 1
    assert list(tmp_path.iterdir()) == [path]


@pytest.fixture
def compare(tmp_path, capsys):
    def call(before, after, *options):
        for name, content in (("a", before), ("b", after)):
            if isinstance(content, str):
                (tmp_path / name).write_text(content)
            else:
                content.save(tmp_path / name)
        try:
            status = cli.main(["compare", *options, str(tmp_path / "a"), str(tmp_path / "b")])
        except SystemExit as error:
            status = error.code
        return status, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("unit", "place", "after", "status", "changed"),
    [
        ("ns", "bpf", [128, 130, 133], 1, 1),
        ("ns", "bpf", [68, 70, 73], 0, 1),
        ("ns", "bpf", [100, 130, 133], 0, 0),
        ("ns", "bpf", [105, 130, 190], 0, 0),
        ("ns", "bpf", [105, 106, 107], 0, 0),
        ("instructions", "bpf", [105, 106, 107], 1, 1),
        ("ns", "bindfs", [128, 130, 133], 0, 1),
    ],
)
def test_only_a_tier_that_is_slower_beyond_the_noise_fails(
    compare, unit, place, after, status, changed
):
    runs = [run({"ext4": [50] * 3, place: costs}, unit) for costs in ([99, 100, 101], after)]
    found, output = compare(*runs)
    assert found == status
    assert f"{changed} changed beyond the noise" in output
    assert ("REGRESSION" in output) == bool(status)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (run({"ext4": [1]}, "instructions"), "one run counted instructions"),
        (run({"ext4": [1]}, parameters="--files=9"), "no workload of the same size"),
        (run({"ext4": [0]}), "has the cost 0"),
        ('{"format": 2}', "has format 2; this version reads 1"),
        ('{"format": 1}', "is not a benchmark's results.json"),
        ("[", "is not a benchmark's results.json"),
    ],
)
def test_runs_that_cannot_be_compared(compare, other, message):
    status, output = compare(run({"ext4": [1]}), other)
    assert status == 2
    assert message in output


@pytest.mark.parametrize(("threshold", "status"), [("4", 1), ("5.5%", 1), ("7", 0), ("-1", 2)])
def test_a_threshold_decides_what_is_a_regression(compare, threshold, status):
    runs = [run({"ext4": [50] * 3, "bpf": costs}) for costs in ([99, 100, 101], [105, 106, 107])]
    assert compare(*runs, f"--threshold={threshold}")[0] == status


def test_junit_has_a_case_for_each_figure_of_a_tier(compare, tmp_path):
    before = run({"ext4": [50], "bpf": [100], "none": [900]}, name="<a>")
    after = run({"ext4": [90], "bpf": [150], "none": [901]}, name="<a>")
    assert compare(before, after, f"--junit={tmp_path}/j.xml")[0] == 1
    suite = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "0"]
    (failed,) = suite.findall("testcase[failure]")
    assert failed.attrib == {"classname": "sdcardfs-bench.bpf", "name": "<a>"}
    assert failed[0].get("message") == "100 ns, then 150 ns: +50.0%, over 10.0%"


@pytest.mark.parametrize("after", ["[", replace(run({"bpf": [1]}), stopped="disk \x1b full")])
def test_a_gate_is_not_passed_by_a_broken_or_unfinished_run(compare, tmp_path, after):
    assert compare(run({"bpf": [1]}), after, f"--junit={tmp_path}/j.xml")[0] == 2
    assert len(ElementTree.parse(tmp_path / "j.xml").findall("testcase/error")) == 1


def test_counts_are_never_shown_as_time():
    counted = run({"ext4": [2500], "bpf": [5000], "none": [9000]}, "instructions")
    # Grey cells hold the paper's figures.
    html = re.sub(r'<td class="note">.*?</td>', "", page.render(counted, {}))
    for text in (summary.table(counted), html):
        assert "2.50 k" in text
        assert "a count, not time" in text
        assert not re.search(r"\d (ns|us|ms|s)\b|/s\b", re.sub("</[a-z]+>", "", text))


def test_the_page_escapes_what_it_is_given_and_needs_nothing_else():
    evil = "<script>\"'&"
    shown = run({"ext4": [1], evil: [2]}, name=evil)
    shown.setup = replace(shown.setup, kernel=evil, storage=evil, omitted={evil: evil})
    shown.command = shown.stopped = evil
    shown.samples[1] = replace(shown.samples[1], requests={evil: 1})
    html = page.render(shown, {(evil, evil): {f"app;{evil}": 3}})
    assert "<script" not in html
    assert not re.search(r"\b(src|href)=|url\(|@import", html)
    drawings = [ElementTree.fromstring(svg) for svg in re.findall("<svg.*?</svg>", html)]
    assert [evil in "".join(svg.itertext()) for svg in drawings] == [True, True]


def test_a_frame_is_as_wide_as_its_samples_and_under_its_caller():
    svg = ElementTree.fromstring(charts.flame_graph({"app;a": 1, "app;b;c_[k]": 2, "daemon": 1}))
    boxes = {g[0].text: [float(g[1].get(key)) for key in ("x", "y", "width")] for g in svg}
    assert boxes == {
        "app: 75.0%": [0, 0, 824.5],
        "a: 25.0%": [0, 17, 274.5],
        "b: 50.0%": [275, 17, 549.5],
        "c: 50.0%": [275, 34, 549.5],
        "daemon: 25.0%": [825, 0, 274.5],
    }


PERF = """\
fs-workload  4021
\tffffffff8163a1b0 vfs_read ([kernel.kallsyms])
\t           f8123 f(int, char) (/usr/lib/libc.so.6)
\t            1234 [unknown] (/out/bin/fs-workload)

Render Thread    77
\tffffffffc0001000 fuse_open ([fuse])

"""
SIMPLEPERF = """\
meta_info:
  event_type: cpu-clock
sample:
  event_count: 250689
  thread_id: 4021
  thread_name: fs-workload
  vaddr_in_file: ffffffff8163a1b0
  file: [kernel.kallsyms]
  symbol: vfs_read
  callchain:
    vaddr_in_file: f8123
    file: /usr/lib/libc.so.6
    symbol: f(int, char)
    vaddr_in_file: 1234
    file: /out/bin/fs-workload
    symbol: fs-workload[+1234]
sample:
  thread_id: 77
  thread_name: Render Thread
  vaddr_in_file: 1000
  file: /vendor/lib/modules/fuse.ko
  symbol: fuse_open
lost_situation:
  lost_count: 0
"""


def test_both_profilers_give_the_same_stacks():
    expected = [
        profiler.Stack(4021, "fs-workload", ["vfs_read_[k]", "f(int, char)", "[fs-workload]"]),
        profiler.Stack(77, "Render Thread", ["fuse_open_[k]"]),
    ]
    assert list(profiler.parse_perf(PERF)) == expected
    assert list(profiler.parse_simpleperf(SIMPLEPERF)) == expected
