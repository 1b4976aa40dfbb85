# SPDX-License-Identifier: Apache-2.0
"""The workloads, and ./dev bench as a user sees it. These need ./dev build to have run."""

import json
import os
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import PurePath

import pytest
from sdcardfs_perf import cli, options, published, results
from sdcardfs_perf.catalog import Catalog, OwnGame
from sdcardfs_perf.layout import Layout, Site
from sdcardfs_perf.process import PerfError

from tools import apt, paths

DRIVER = paths.bin_dir() / "fs-workload"
COVERS = ("--only=covers", "--places=bpf", "--rounds=1")


def driver(*arguments, cwd=None):
    return subprocess.run(
        [DRIVER, *arguments], cwd=cwd, capture_output=True, text=True, check=False
    )


def test_the_study_has_its_45_workloads_at_the_papers_sizes():
    jobs = Catalog(counting=False, quick=False, scale=1).select(["study"])
    files = {job.workloads[0].name: job.files[0] for job in jobs}
    assert list(files) == list(published.RATIOS["study"]["study: Stackfs"])
    assert len(files) == 45
    assert files["rnd-rd-32th-1f-4k"].size == 60 << 30
    assert (files["files-del-1th"].count, files["files-del-1th"].per_directory) == (4000000, 4000)


def test_a_warm_launch_alone_still_follows_a_cold_one():
    (job,) = Catalog(counting=True, quick=False, scale=1).select(["obb-32m-warm"])
    assert [step.workload and step.workload.name for step in job.steps] == [None, "obb-32m-warm"]
    site = Site(Layout(PurePath("/")), PurePath("/"))
    assert job.steps[0].command(site) == job.steps[1].command(site)


def test_an_obb_or_a_folder_is_taken_as_it_is(tmp_path):
    with pytest.raises(PerfError, match="holds no files"):
        OwnGame.at(tmp_path)
    (tmp_path / "pak.obb").write_text("no zip")
    with zipfile.ZipFile(tmp_path / "zip.obb", "w") as archive:
        archive.writestr("a", "one")
    games = [OwnGame.at(tmp_path / name) for name in (".", "pak.obb", "zip.obb")]
    assert [(game.count, game.loose) for game in games] == [(2, True), (1, True), (1, False)]


@pytest.mark.parametrize(
    ("only", "message"),
    [("stats", "matches 'stats'"), ("fio", "only time"), ("cores", "only time")],
)
def test_a_workload_that_cannot_be_had(only, message):
    with pytest.raises(PerfError, match=message):
        options.parse(["--target=guest", f"--only={only}"]).jobs()


@pytest.mark.parametrize(
    ("workload", "threads", "operations", "blocks", "left"),
    [
        ("walk", 1, 6 + 2, 0, 6),
        ("unpack", 1, 6, 6 * 3, 0),
        ("seq-rd", 4, 4 * 3, 4 * 3, 6),
        ("seq-wr", 4, 4 * 3, 4 * 3, 4),
        ("rnd-rd", 3, 3, 3, 6),
        ("rnd-wr", 3, 3, 3, 6),
        ("files-cr", 4, 6, 6 * 3, 6),
        ("files-rd", 4, 6, 6 * 3, 6),
        ("files-del", 4, 6, 0, 0),
        ("web-server", 4, 6, 6 * 3, 6 + 1),
        ("mail-server", 4, 6, None, 6),
        ("file-server", 4, 6, None, 6),
    ],
)
def test_the_driver_does_the_work_that_it_reports(
    tmp_path, workload, threads, operations, blocks, left
):
    sizes = ["--dir=d", "--files=6", "--files-per-dir=4", "--file-size=3000", "--io-size=1000"]
    assert driver("prepare", workload, *sizes, cwd=tmp_path).returncode == 0
    ran = driver("run", workload, *sizes, f"--threads={threads}", "--latency", cwd=tmp_path)
    report = json.loads(ran.stdout)
    assert report["operations"] == operations
    assert report["bytes"] > 6 * 3000 if blocks is None else report["bytes"] == blocks * 1000
    assert 0 < report["p50_ns"] <= report["p99_ns"] <= report["elapsed_ns"]
    assert sum(path.is_file() for path in tmp_path.rglob("*")) == left


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["run", "stat", "--dir=absent"], 1, "stat absent/data: No such file or directory"),
        (["run", "walk", "--dir=.", "--files=3"], 1, "lists 0 files, not 3"),
        (["run", "stat", "--dir=.", "--rename-in=absent"], 1, "absent/a0: No such file"),
        (["run", "sqlite", "--dir=."], 1, "game.db: unable to open"),
        (["run", "replay", "--dir=."], 2, "replay needs --script"),
        (["run", "stats", "--dir=."], 2, "unknown workload 'stats'"),
        (["run", "create", "--dir=.", "--threads=2"], 2, "create has only one thread"),
        (["run", "stat", "--dir=.", "--io-size=0"], 2, "--io-size takes a number from 1"),
        (["watch", "--", "no-such-program"], 127, "no-such-program: No such file"),
        (["watch", "--pid=99999999", "--", "true"], 1, "process 99999999, is gone"),
    ],
)
def test_the_driver_names_what_is_wrong(tmp_path, arguments, status, message):
    ran = driver(*arguments, cwd=tmp_path)
    assert (ran.returncode, ran.stdout) == (status, "")
    assert message in ran.stderr


@pytest.mark.parametrize(("saves", "name"), [(2, "b0"), (3, "a0")])
def test_a_rename_comes_before_each_save(tmp_path, saves, name):
    ran = driver("run", "save", "--dir=.", "--rename-in=.", f"--count={saves}", cwd=tmp_path)
    assert json.loads(ran.stdout)["bytes"] == saves * 4096
    assert sorted(path.name for path in tmp_path.iterdir()) == [name, "save"]


def test_each_commit_is_in_the_database(tmp_path):
    assert driver("prepare", "sqlite", "--dir=d", cwd=tmp_path).returncode == 0
    ran = driver("run", "sqlite", "--dir=d", "--count=3", cwd=tmp_path)
    assert json.loads(ran.stdout)["operations"] == 3
    assert sqlite3.connect(tmp_path / "d/game.db").execute("SELECT * FROM game").fetchall() == [
        (3,)
    ]


def test_no_number_of_threads_means_one_for_each_cpu(tmp_path):
    assert driver("prepare", "stat", "--dir=d", cwd=tmp_path).returncode == 0
    ran = driver("run", "stat", "--dir=d", "--threads=0", "--millis=0", cwd=tmp_path)
    assert json.loads(ran.stdout)["operations"] in (os.cpu_count(), len(os.sched_getaffinity(0)))


def test_watch_tells_the_daemons_cpu_time_from_the_commands(tmp_path):
    spin = "import time; input(); t = time.process_time()\n"
    spin += "while time.process_time() < t + .2: pass\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", spin], **pipes) as daemon:
        ends = [daemon.stdin.fileno(), daemon.stdout.fileno()]
        wake_and_wait = ["bash", "-c", "echo >&{}; read <&{}".format(*ends)]
        watch = [DRIVER, "watch", f"--pid={daemon.pid}", "--", *wake_and_wait]
        report = json.loads(subprocess.check_output(watch, pass_fds=ends))
        daemon.kill()
    assert report["command_cpu_ns"] < 0.19e9 <= report["daemon_cpu_ns"]
    assert 0 < report["daemon_peak_percent"] < 120


def test_the_guest_measures_calls_below_covers(tmp_path, monkeypatch):
    # Not through ./dev bench, which would build and install the other file systems.
    monkeypatch.setenv(options.DEV_VARIABLE, str(paths.ROOT / "dev"))
    assert cli.main([*COVERS, "--quick", f"--out={tmp_path}"]) == 0
    run = results.load(tmp_path)
    assert len(run.samples) == 2 * len(run.setup.workloads) == 2 * 8
    assert all(sample.operations > 1 for sample in run.samples)
    quiet = [w.name for w in run.setup.workloads if w.name.endswith("-quiet")]
    assert [run.of(name, "bpf")[0].requests for name in quiet] == [{}] * 4
    assert "fstat below Jeux vidéo, after a rename" in (tmp_path / "index.html").read_text()


def test_the_peers_stand_beside_a_view_with_renames(tmp_path, monkeypatch):
    monkeypatch.setenv(options.DEV_VARIABLE, str(paths.ROOT / "dev"))
    settings = ["--where=view", "--renames", "--places=none,model,overlayfs", "--only=save"]
    assert cli.main([*settings, "--quick", "--rounds=1", f"--out={tmp_path}"]) == 0
    run = results.load(tmp_path)
    assert [s.place for s in run.samples] == ["ext4", "none", "model", "ext4-cs", "overlayfs"]
    assert run.setup.storage.startswith("casefolded ext4")
    assert (run.setup.where, run.setup.renames) == ("view", True)
    assert run.of("save", "none")[0].requests["rename"] == 20
    assert "model: a model of" in (tmp_path / "index.html").read_text()


def bench(out, *arguments):
    command = [paths.ROOT / "dev", "bench", "--quick", "--out", out, *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return results.load(out)


@pytest.mark.full
def test_the_guest_measures_every_file_system_and_bpf_meets_its_targets(tmp_path):
    run = bench(tmp_path, "--rounds=1")
    assert run.setup.omitted == {}
    assert len(run.samples) == len(run.setup.places) * len(run.setup.workloads) == 12 * 15
    targets = {
        "stat": 1.2,
        "stat-missing": 1.2,
        "open-read": 1.4,
        "random-read": 1.25,
        "read-fstat": 1.3,
        "list": 0.5,
        "create": 4.0,
        "walk-500": 3.0,
        "unpack-100": 4.0,
        "obb-2m-cold": 1.05,
        "obb-2m-warm": 1.05,
    }
    ratios = {name: run.ratio(name, "bpf").median for name in targets}
    assert {name: ratio for name, ratio in ratios.items() if ratio > targets[name]} == {}
    assert run.of("loose-100-warm", "bpf")[0].requests == {}
    assert run.of("stat", "none")[0].requests["lookup"] > 0


@pytest.mark.full
def test_neither_renames_nor_its_name_change_what_a_cover_costs(tmp_path):
    run = bench(tmp_path, *COVERS)
    missed = {}
    for workload in run.setup.workloads:
        (sample,) = run.of(workload.name, "bpf")
        _, kind, call, _ = workload.name.split("-")
        # What a rename leaves for the next call to pay, on any file system.
        base = [run.cost(n, "ext4").median for n in (workload.name, f"cover-{kind}-{call}-quiet")]
        ratio = (sample.cost - base[0] + base[1]) / run.cost(
            f"cover-ascii-{call}-quiet", "bpf"
        ).median
        if abs(ratio - 1) > 0.05 or sample.requests:
            missed[workload.name] = ratio, sample.requests
    assert missed == {}


@pytest.mark.full
def test_a_profile_has_app_daemon_and_kernel_code(tmp_path):
    bench(tmp_path, "--rounds=1", "--only=unpack-*", "--places=none", "--profile")
    stacks = (tmp_path / "profiles/unpack-100.none.folded").read_text().splitlines()
    assert any(stack.startswith("app;") and "fuse_unlink_[k]" in stack for stack in stacks)
    assert any(stack.startswith("daemon;") and "ext4_create_[k]" in stack for stack in stacks)
    assert "ext4_create" in (tmp_path / "index.html").read_text()


@pytest.mark.full
def test_pip_installs_a_command_that_runs_outside_the_checkout(tmp_path):
    apt.install(["python3-venv"])
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run([tmp_path / "bin/pip", "install", "-q", paths.ROOT / "perf"], check=True)
    listing = subprocess.check_output([tmp_path / "bin/sdcardfs-bench", "--list"], cwd=tmp_path)
    assert b"mail-server" in listing
