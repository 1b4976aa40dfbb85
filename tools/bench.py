# SPDX-License-Identifier: Apache-2.0
"""./dev bench: builds and installs what the benchmark runs, then hands over to it."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tools import apt, build, cache, libraries, paths
from tools.guest import file_systems, kernel_choice
from tools.guest.config import Guest
from tools.process import capture, run

_PEERS = ("bindfs", "loggedfs", "mergerfs")
_TARGETS = ("programs", "examples")


def bench(argv: Sequence[str]) -> NoReturn:
    tool = [sys.executable, "-P", "-m", "sdcardfs_perf", *argv]
    search = [str(paths.bin_dir()), os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"]
    os.environ["PATH"] = os.pathsep.join(search)
    os.environ["PYTHONPATH"] = str(paths.ROOT / "perf")
    os.environ["SDCARDFS_EXT_DEV"] = str(paths.ROOT / "dev")
    # A mistake on the command line should not wait for a build.
    if "compare" not in argv[:1] and capture([*tool, "--list"]).returncode == 0:
        _prepare(argv)
    os.execv(tool[0], tool)


def _prepare(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for name in ("--target", "--app", "--serial", "--lower"):
        parser.add_argument(name)
    for name in ("--profile", "--time", "--list", "--help", "-h"):
        parser.add_argument(name, action="store_true")
    kernel_choice.add_options(parser)
    given, _ = parser.parse_known_args(argv)
    kernel_choice.adopt(given)
    if given.list or given.help or given.h:
        return
    if given.target == "adb" or given.app or given.serial:
        if not shutil.which("adb"):
            apt.install(["adb"])
        return
    on_host = given.target == "host"
    if on_host:
        build.build(_TARGETS)
    else:
        kernel_choice.current().require_x86_64("the benchmark")
        build.build_for(Guest([]), _TARGETS)
    apt.install([*_PEERS, *["fio"] * (on_host or given.time), *["linux-perf"] * given.profile])
    if given.lower == "f2fs":
        apt.install(["f2fs-tools"])
        if not on_host:
            os.environ["SDCARDFS_EXT_MODULES"] = file_systems.load_command()
    with build.output_lock():
        link = paths.bin_dir() / "passthrough_hp"
        if link.resolve() != (program := _passthrough_hp()):
            link.unlink(missing_ok=True)
            link.symlink_to(program)


def _passthrough_hp() -> Path:
    """libfuse's fastest example, from Debian's source package."""
    source, prefix = libraries.libfuse_source(), libraries.libfuse()

    def produce(directory: Path) -> None:
        command = ["clang++-19", "-O2", "-D_FILE_OFFSET_BITS=64", f"-I{prefix}/include/fuse3"]
        command += [f"{source}/example/passthrough_hp.cc", f"{prefix}/lib/libfuse3.a"]
        run([*command, "-pthread", "-o", directory / "passthrough_hp"])

    built = cache.step("passthrough-hp", "building passthrough_hp", produce, prefix.name)
    return built / "passthrough_hp"
