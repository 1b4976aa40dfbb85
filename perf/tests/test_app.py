# SPDX-License-Identifier: Apache-2.0
"""Launching an installed game, on a model of a device."""

import json
from pathlib import PurePath

import pytest
from sdcardfs_perf import adb, app, cli, results
from sdcardfs_perf.process import CommandError, PerfError

GAME = "com.example.game"
STARTING = f"Starting: Intent {{ cmp={GAME}/.Main }}\n"
ACTIVITY = f"Activity: {GAME}/.Main\n"
OURS = "sdcardfs-ext:emulated {} fuse rw 0 0\n"


# The forms of runStartActivity() in ActivityManagerShellCommand.java.
@pytest.mark.parametrize(
    ("fields", "milliseconds"),
    [
        (f"LaunchState: COLD\n{ACTIVITY}TotalTime: 812\nWaitTime: 830\n", 812),
        (f"{ACTIVITY}ThisTime: 300\nTotalTime: 812\nWaitTime: 830\n", 812),
        ("LaunchState: COLD\nTotalTime: 812\nWaitTime: 830\n", 812),
        (f"LaunchState: UNKNOWN (0)\n{ACTIVITY}WaitTime: 830\n", 830),
        (f"LaunchState: UNKNOWN (-1)\n{ACTIVITY}TotalTime: 0\nWaitTime: 830\n", 830),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_launch_times(fields, milliseconds, newline):
    output = f"Stopping: {GAME}\n{STARTING}Status: ok\n{fields}Complete\n"
    assert app.parse_start(output.replace("\n", newline)) == milliseconds


DONE = f"Status: ok\nLaunchState: UNKNOWN (0)\n{ACTIVITY}TotalTime: 0\nWaitTime: 9\nComplete\n"


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("Status: timeout\nLaunchState: UNKNOWN (-1)\nWaitTime: 10031\nComplete\n", "timed out"),
        ("Status: ok\nLaunchState: HOT\nTotalTime: 40\nWaitTime: 44\n", "already running"),
        ("Status: ok\nLaunchState: WARM\nTotalTime: 40\nWaitTime: 44\n", "already running"),
        (f"Warning: Activity not started, its current task has been moved\n{DONE}", "current task"),
        (f"Warning: Activity not started because intent should be handled\n{DONE}", "handled"),
        ("Error type 3\nError: Activity class {a/a.B} does not exist.\n", r"\{a/a.B\} does not"),
        ("Error: Activity not started, unable to resolve Intent { }\n", "unable to resolve"),
        ("Error: Not allowed to start background user activity\n", "Not allowed"),
        ("java.lang.SecurityException: Permission Denial\n\tat a.b\n", "Permission Denial"),
        ("Status: ok\nLaunchState: COLD\nComplete\n", "no launch time"),
        ("Status: ok\nTotalTime: soon\n", "no launch time"),
        ("", "no launch time"),
    ],
)
def test_anything_else_is_no_launch(output, message):
    with pytest.raises(PerfError, match=message):
        app.parse_start(STARTING + output)


class Device(adb.AdbShell):
    def __init__(self):
        super().__init__("A")
        self.accel = self.booted_with = ""
        self.best = "bpf"
        self.boots = self.launches = self.opens = 0
        self.opens_per_launch = 3
        self.game_mounts = OURS.format("/storage/emulated/0/Android/obb")
        self.on_launch = lambda: None
        self.connected = True

    def run(self, command):
        words = list(map(str, command))
        if not self.connected:
            raise adb.DisconnectedError("the device A was disconnected")
        match words:
            case ["pm", "path", package] if package != GAME:
                raise CommandError(command, 1, "")
            case ["cmd", "package", *_]:
                return f"priority=0 preferredOrder=0\n{GAME}/.Main\n"
            case ["getprop", name]:
                return self.accel if name == app.PROPERTY else "1"
            case ["setprop", app.PROPERTY, value]:
                self.accel = value
            case ["reboot"]:
                self.boots += 1
                self.booted_with = self.accel
            case ["id", "-u"]:
                return "0"
            case ["sm", "list-volumes"]:
                return "private mounted null\nemulated;0 mounted null\n"
            case ["cat", "/proc/sys/kernel/random/boot_id"]:
                return str(self.boots)
            case ["cat", "/proc/1/mounts"] if self.booted_with != "off":
                return OURS.format("/mnt/sdcardfs_ext/0/emulated")
            case ["cat", "/proc/77/mounts"]:
                return self.game_mounts
            case ["pidof", name, *_]:
                return "77" if name == GAME else "55"
            case ["sdcardctl", "status", *_]:
                served = self.best if self.booted_with == "bpf" else self.booted_with
                return json.dumps({"accel": served, "pid": 66, "supervisor_pid": 65})
            case ["sdcardctl", "stats", *_]:
                return json.dumps({"operations": {"open": {"daemon": self.opens, "kernel": 0}}})
            case ["fs-workload", "watch", pid, *rest] if "am start -W" in " ".join(rest):
                self.launches += 1
                self.on_launch()
                self.opens += self.opens_per_launch
                cpu = json.dumps({"daemon_peak_percent": int(pid.removeprefix("--pid="))})
                log = "---\n 5.0 START\n---\n 7.5 Fully drawn: +2s\n" * ("sh" in rest)
                return f"Status: ok\nTotalTime: {len(self.booted_with)}\n{log}{cpu}\n"
        return ""


@pytest.fixture
def device(monkeypatch, tmp_path):
    model = Device()
    monkeypatch.setattr(adb, "connect", lambda _: model)
    monkeypatch.chdir(tmp_path)
    return model


def launch(*options):
    return cli.main(["--app", GAME, "--out=.", "--rounds=2", *options])


@pytest.mark.parametrize("original", ["", "none", "off"])
def test_each_tier_is_booted_and_the_setting_restored(device, tmp_path, original):
    device.accel = device.booted_with = original
    assert launch() == 0
    assert device.accel == device.booted_with == original
    run = results.load(tmp_path)
    assert len(run.samples) == 16
    assert {
        (s.place, s.cost / 1e6, s.daemon_peak_percent, str(s.requests)) for s in run.samples
    } == {
        ("stock", len("off"), 55, "None"),
        *((tier, len(tier), 66, "{'open': 3}") for tier in ("bpf", "passthrough", "none")),
    }


@pytest.mark.parametrize(("option", "seconds"), [("--fully-drawn", 2), ("--until-log=drawn", 2.5)])
def test_a_launch_can_end_after_the_first_frame(device, tmp_path, option, seconds):
    assert launch(option) == 0
    run = results.load(tmp_path)
    assert {sample.cost for sample in run.samples} == {seconds * 1e9}
    # So that compare does not take it for a launch to the first frame.
    assert all(workload.parameters for workload in run.setup.workloads)


def test_a_tier_that_the_kernel_lacks_is_left_out_unless_named(device, tmp_path):
    device.best = "passthrough"
    assert launch() == 0
    run = results.load(tmp_path)
    assert {sample.place for sample in run.samples} == {"stock", "passthrough", "none"}
    assert run.setup.omitted == {"bpf": "the device serves passthrough when asked for bpf"}
    assert launch("--places=bpf") == 1


def test_ctrl_c_restores_the_setting_and_keeps_the_rounds(device, tmp_path):
    def interrupt():
        if device.launches == 5:
            raise KeyboardInterrupt

    device.on_launch = interrupt
    assert launch() == 130
    assert device.accel == device.booted_with == ""
    run = results.load(tmp_path)
    assert (len(run.samples), run.stopped) == (4, "interrupted")


def test_a_disconnect_says_how_to_restore_the_setting(device, tmp_path, capsys):
    device.on_launch = lambda: setattr(device, "connected", device.launches < 3)
    assert launch() == 1
    error = capsys.readouterr().err
    assert f"adb -s A shell 'setprop {app.PROPERTY} " in error
    assert error.endswith("the device A was disconnected\n")
    assert len(results.load(tmp_path).samples) == 2


def test_an_unknown_package_changes_nothing(device, capsys):
    assert cli.main(["--app=com.example.absent"]) == 1
    assert "com.example.absent is not installed on A" in capsys.readouterr().err
    assert device.boots == 0


@pytest.mark.parametrize("name", ["a;reboot", "$(id)", "<b>", "-n", "a/b", "a\n"])
def test_what_is_no_package_name_reaches_no_shell(device, capsys, name):
    with pytest.raises(SystemExit):
        cli.main([f"--app={name}"])
    assert "is not a package name" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"opens_per_launch": 0}, "nothing was opened through it"),
        ({"game_mounts": "/dev/fuse /storage/emulated fuse rw 0 0\n"}, "none of our mounts"),
        (
            {
                "game_mounts": OURS.format("/storage/emulated/0/Android/obb")
                + f"/dev/block/dm-5 /storage/emulated/0/Android/obb/{GAME} f2fs rw 0 0\n"
            },
            "app data isolation binds /dev/block/dm-5",
        ),
    ],
)
def test_a_game_that_bypasses_us_fails_the_run(device, tmp_path, capsys, change, message):
    vars(device).update(change)
    assert launch() == 1
    assert message in capsys.readouterr().err
    assert {sample.place for sample in results.load(tmp_path).samples} == {"stock"}
    assert device.booted_with == ""


def test_isolation_of_a_folder_that_we_do_not_cover_is_no_bypass():
    ours = (PurePath("/storage/emulated/0/Games"), "fuse", "sdcardfs-ext:emulated")
    bound = (PurePath(f"/storage/emulated/0/Android/obb/{GAME}"), "f2fs", "/dev/block/dm-5")
    assert app.check_mounts([ours, bound], GAME) is None
