# SPDX-License-Identifier: Apache-2.0
"""Reading strace logs, and replaying them. These need ./dev build to have run."""

import json
import os
import subprocess
import sys

import pytest
from sdcardfs_perf import cli, options, replay, results
from sdcardfs_perf.process import PerfError

from tools import apt, paths

# Threads, a child process, a directory's descriptor, odd names, a mapping, a save and SQLite.
GAME = r"""
import mmap, os, sqlite3, subprocess, sys, threading
os.chdir(sys.argv[1])
def load(name):
    with open(name, "rb") as file:
        file.read()
threads = [threading.Thread(target=load, args=(f"levels/{n}",)) for n in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
os.listdir("levels")
os.path.exists("patch.obb")
load(os.fsdecode(b'a "b", <c>) = 1\n\xc3\xa9%'))
with open("main.obb", "rb") as obb:
    os.pread(obb.fileno(), 100, 5000)
    mmap.mmap(obb.fileno(), 0, prot=mmap.PROT_READ).close()
    subprocess.run(["head", "-c", "10"], stdin=obb, stdout=subprocess.DEVNULL)
os.mkdir("saves")
saves = os.open("saves", os.O_RDONLY | os.O_DIRECTORY)
new = os.open("new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=saves)
os.write(new, b"x" * 300)
os.fsync(new)
os.rename("new", "slot1", src_dir_fd=saves, dst_dir_fd=saves)
os.rename("levels/3", "saves/level")
os.unlink("levels/2")
sqlite3.connect("saves/db").executescript("CREATE TABLE t (a); INSERT INTO t VALUES (1)")
"""
ODD = os.fsdecode(b'a "b", <c>) = 1\n\xc3\xa9%')
FILES = {"main.obb": 70_000, ODD: 7, **{f"levels/{n}": 1000 * n for n in range(6)}}


def sizes(root):
    return {str(p.relative_to(root)): p.stat().st_size for p in root.rglob("*") if p.is_file()}


def record(directory, *flags):
    """Returns the log, and the game's folder as the game left it."""
    apt.install(["strace"])
    game, log = directory / "game", directory / "log"
    (game / "levels").mkdir(parents=True)
    for name, size in FILES.items():
        (game / name).write_bytes(b"x" * size)
    command = ["strace", "-f", *flags, sys.executable, "-IS", "-c", GAME, game]
    with log.open("w") as errors:
        subprocess.run(command, stderr=errors, cwd=directory, check=True)
    return log, game


def run_script(directory, script, command="run"):
    (directory / "script").write_text(script)
    arguments = [command, "replay", "--dir=copy", "--script=script"]
    return subprocess.run(
        [paths.bin_dir() / "fs-workload", *arguments],
        cwd=directory,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(
    "flags", ["", "-olog", "-olog -y -tt -T", "-yy -ttt -xx -i", "-olog -r -v"]
)
def test_a_real_program_replays_as_it_ran(tmp_path, flags):
    log, game = record(tmp_path, *flags.split())
    script = replay.load(log, str(game)).text

    def but_unopened(files):
        return {n: size for n, size in files.items() if n not in ("levels/4", "levels/5")}

    unopened = {f"levels/unopened-{n:08}": 0 for n in range(2)}
    assert run_script(tmp_path, script, "prepare").stderr == ""
    assert sizes(tmp_path / "copy") == but_unopened(FILES) | unopened
    report = json.loads(run_script(tmp_path, script).stdout)
    assert "diverged" not in report
    assert sizes(tmp_path / "copy") == but_unopened(sizes(game)) | unopened
    verbs = {line.split()[0] for line in script.splitlines()}
    assert verbs >= {"map", "list", "fstat", "stat", "fsync", "rename", "unlink", "mkdir"}


def test_a_log_and_a_folder_run_on_ext4_and_in_each_tier(tmp_path, monkeypatch, capsys):
    log, game = record(tmp_path, "-olog")
    monkeypatch.setenv(options.DEV_VARIABLE, str(paths.ROOT / "dev"))
    own = [f"--replay={log}", f"--replay-root={game}", f"--game={game}"]
    places = "--places=bpf,passthrough,none"
    assert cli.main([*own, places, "--rounds=1", f"--out={tmp_path}"]) == 0
    assert "unlike" not in capsys.readouterr().err
    run = results.load(tmp_path)
    for name in ("replay-cold", "replay-warm", "game-cold", "game-warm"):
        samples = [sample for sample in run.samples if sample.workload == name]
        assert [sample.place for sample in samples] == ["ext4", "bpf", "passthrough", "none"]
        assert samples[-1].requests["open"] >= 5
    assert run.of("game-cold", "bpf")[0].bytes == sum(sizes(game).values())


def compiled(log):
    """Each line's verb, slot, numbers and path."""
    lines = replay.compile_log(log.splitlines(keepends=True), None).text.splitlines()[1:]
    return [" ".join([words[0], *words[3:7]]) for words in map(str.split, lines)]


def test_interleaved_threads_of_an_app_that_was_running():
    log = """\
strace: Process 700 attached with 30 threads
[pid   701] 10:00:00.000001 pread64(9</sdcard/Android/obb/a.b/main.obb>,  <unfinished ...>
[pid   702] 10:00:00.000002 openat(AT_FDCWD, "/sdcard/Games/Rom", O_RDONLY <unfinished ...>
[pid   701] 10:00:00.000003 <... pread64 resumed>"PK"..., 4096, 8192) = 4096
[pid   702] 10:00:00.000004 <... openat resumed>) = 11
[pid   703] 10:00:00.000005 read(11, "", 512) = 0
[pid   703] 10:00:00.000006 --- SIGPWR {si_signo=SIGPWR, si_code=SI_TKILL} ---
[pid   703] 10:00:00.000007 faccessat(AT_FDCWD, "/sdcard/GAMES/rom", R_OK) = 0
[pid   703] 10:00:00.000008 openat(AT_FDCWD, "/system/lib64/libc.so", O_RDONLY) = 12
[pid   703] 10:00:00.000009 read(12, "ELF", 3) = 3
[pid   701] 10:00:00.000010 futex(0x7b, FUTEX_WAIT, 2, NULL <detached ...>
"""
    assert compiled(log) == [
        "directory 0 0 0 Android-obb-a.b",
        "file 0 12288 0 Android-obb-a.b/main.obb",
        "directory 0 0 0 Games",
        "file 0 0 0 Games/Rom",
        "open 1 0 0 Android-obb-a.b/main.obb",
        "read 1 4096 8192 .",
        "open 2 0 0 Games/Rom",
        "read 2 512 -1 .",
        "access 0 4 0 Games/Rom",
    ]


OPEN = '7 openat(AT_FDCWD, "/sdcard/a", O_RDONLY) = 3\n'


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (OPEN + '7 read(3, "abc", 4096) = 40', "line 2: the log ends in the middle of a line"),
        (OPEN + '7 read(3, "ab\n' + OPEN, "line 2: not a whole line of strace's"),
        (OPEN + '8 <... read resumed>"", 1) = 0\n', "line 2: read is resumed, but"),
        (OPEN + "7 pread64(3) = 1\n", "line 2: pread64 has unexpected arguments"),
        ("12-31 10:00:00.000  700  700 I Unity: started\n", "line 1: not a whole line"),
        ("\x7fELF\x02\x01\n", r"line 1: not a whole line of strace's: '\x7fELF"),
        (OPEN.replace("sdcard", "sdcard2"), "no call touches shared storage; --replay-root"),
        ("", "no call touches"),
    ],
)
def test_a_bad_log_is_named_with_its_line_before_anything_runs(tmp_path, capsys, log, message):
    (tmp_path / "log").write_text(log)
    assert cli.main([f"--replay={tmp_path}/log", f"--out={tmp_path}/out"]) == 1
    assert capsys.readouterr().err.startswith(f"bench: {tmp_path}/log: {message}")
    assert not (tmp_path / "out").exists()


def test_a_path_that_leaves_the_root_is_not_replayed():
    with pytest.raises(PerfError, match="no call touches"):
        compiled('unlink("/sdcard/../data/x") = 0\n')


@pytest.mark.parametrize("path", ["../script", "%2E%2E/script", "a%00", "a%4"])
def test_a_script_cannot_reach_outside_its_folder(tmp_path, path):
    (tmp_path / "copy").mkdir()
    ran = run_script(tmp_path, f"fs-workload replay 1 0 0\nunlink 1 1 0 0 0 {path} .\n")
    assert ran.stderr == "fs-workload: script:2: not a call that can be replayed\n"
    assert (tmp_path / "script").exists()


def test_calls_that_end_otherwise_than_in_the_log_are_counted(tmp_path):
    ran = run_script(tmp_path, "fs-workload replay 1 0 0\nstat 5 0 0 0 0 a .\nstat 9 1 0 0 0 a .\n")
    report = json.loads(ran.stdout)
    assert (report["diverged"], report["first_diverged"]) == (1, 9)
