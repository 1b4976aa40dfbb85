# SPDX-License-Identifier: Apache-2.0
"""The adb back end, with a script for adb that runs its commands on this machine."""

import json
import os
from pathlib import PurePath

import pytest
from sdcardfs_perf import adb, cli, results
from sdcardfs_perf.process import PerfError

from tools import paths

NASTY = "a b'c\"$(touch pwned);`x` *\n\\"


@pytest.fixture
def devices(fake_program, tmp_path, monkeypatch):
    """Sets what `adb devices` lists."""
    listing = tmp_path / "devices"
    fake_program(
        "adb",
        f"""
        [ "$1" = devices ] && {{ echo 'List of devices attached'; exec cat {listing}; }}
        [ -s {listing} ] || {{ echo "error: device '$2' not found" >&2; exit 1; }}
        [ "$3" = get-state ] && exec echo device
        shift 3
        exec sh -c "$*"
        """,
    )
    fake_program("id", "echo 0")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{paths.bin_dir()}:/usr/bin:/bin")
    monkeypatch.delenv("ANDROID_SERIAL", raising=False)
    monkeypatch.chdir(tmp_path)
    listing.write_text("A\tdevice\n")
    return listing.write_text


@pytest.mark.parametrize(
    ("listing", "serial", "message"),
    [
        ("", None, "adb sees no device: connect one"),
        ("A\tdevice\nB\tdevice\n", None, "several devices: give --serial one of A, B"),
        ("A\tdevice\n", "B", "no device B, only A"),
        ("A\tunauthorized\n", None, "'unauthorized': accept the debugging prompt"),
        ("A\toffline\n", None, "'offline': reconnect"),
        ("A\tno permissions (user in plugdev group); see [x]\n", None, "udev rule"),
        ("A\trecovery\n", None, "'recovery': boot it into Android"),
    ],
)
def test_no_usable_device(devices, capsys, listing, serial, message):
    devices(listing)
    assert cli.main(["--target=adb", *([f"--serial={serial}"] if serial else [])]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_one_of_several_is_chosen_by_option_or_variable(devices, monkeypatch):
    devices("A\tunauthorized\nB\tdevice\nC\tdevice\n")
    monkeypatch.setenv("ANDROID_SERIAL", "C")
    assert [adb.connect(serial).serial for serial in ("B", None)] == ["B", "C"]


def test_an_unrooted_device(devices, fake_program):
    fake_program("id", "echo 2000")
    with pytest.raises(PerfError, match="not root: run 'adb root'"):
        adb.connect(None)


def test_no_adb(fake_program):
    with pytest.raises(PerfError, match="adb is not in PATH"):
        adb.connect(None)


def test_arguments_and_paths_reach_the_device_unchanged(devices, tmp_path):
    shell = adb.connect(None)
    assert shell.run(["printf", "%s|", NASTY, ""]) == f"{NASTY}||"
    shell.write(PurePath(tmp_path, NASTY), NASTY)
    assert (tmp_path / NASTY).read_text() == shell.read(tmp_path / NASTY) == NASTY
    assert not (tmp_path / "pwned").exists()


@pytest.fixture
def bench(devices, fake_program, tmp_path, monkeypatch):
    """Runs the benchmark with a link to the lower tree for a mount. `third` is a shell command
    to run before the third measurement, which is the first of the second round."""
    storage = tmp_path / "it's $storage"
    storage.mkdir()
    fake_program("chown", "")
    fake_program("sync", "")
    fake_program("umount", 'for p; do :; done; rm "$p"; mkdir "$p"')
    fake_program("sdcardfs-ext", 'm=${7#--mount=}; rmdir "$m"; ln -s "${10}" "$m"')
    # No process has this number.
    reply = {"accel": "none", "pid": 99999999, "supervisor_pid": 99999999, "operations": {}}
    fake_program("sdcardctl", f"echo '{json.dumps(reply)}'")
    monkeypatch.setattr("sdcardfs_perf.storage.Storage.drop_caches", lambda _: None)

    def run(*options, third=":"):
        fake_program(
            "fs-workload",
            f"""
            for a; do shift; case $a in --uid=* | --pid=*) ;; *) set -- "$@" "$a" ;; esac; done
            [ "$1" = watch ] && echo >>runs && [ "$(wc -l <runs)" = 3 ] && {{ {third}; }}
            exec {paths.bin_dir()}/fs-workload "$@"
            """,
        )
        arguments = ["--target=adb", "--quick", "--places=none", "--out=out", *options]
        return cli.main([*arguments, f"--storage={storage}"]), list(storage.iterdir())

    return run


def finished(directory):
    run = results.load(directory / "out")
    assert (directory / "out/index.html").exists()
    return [(sample.round, sample.place == run.baseline) for sample in run.samples], run.stopped


def test_rounds_are_interleaved_and_nothing_is_left(bench, tmp_path):
    assert bench("--only=unpack-*") == (0, [])
    assert finished(tmp_path) == ([(0, True), (0, False), (1, False), (1, True)], None)


def test_a_disconnect_keeps_the_finished_rounds(bench, tmp_path, capsys):
    assert bench("--only=unpack-*", third=": >devices; exit 255")[0] == 1
    rounds, stopped = finished(tmp_path)
    assert rounds == [(0, True), (0, False)]
    assert stopped == "unpack-100, round 2 of 2, none: the device A was disconnected"
    assert capsys.readouterr().err.endswith(f"bench: {stopped}\n")


def test_a_disk_that_fills_keeps_the_finished_rounds(bench, tmp_path, capsys):
    full = "echo 'fs-workload: write x: No space left on device' >&2; exit 1"
    assert bench("--only=unpack-*", third=full) == (1, [])
    assert finished(tmp_path)[0] == [(0, True), (0, False)]
    assert capsys.readouterr().err.endswith("write x: No space left on device\n")


def test_files_that_cannot_fit_are_not_begun(bench, fake_program, tmp_path, capsys):
    fake_program("stat", "echo 100000 4096")
    assert bench("--only=unpack-*,seq-rd-1th-1f-4k", "--scale=0.01") == (1, [])
    assert len(finished(tmp_path)[0]) == 4
    assert "$storage: this needs 678 MiB, and 390 are free" in capsys.readouterr().err
