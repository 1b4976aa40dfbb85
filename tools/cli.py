# SPDX-License-Identifier: Apache-2.0
"""The command line of ./dev."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tools import apt, arch, bench, build, demo, dist, ksfs_modules, lint, linux, sdk, series, suite
from tools.guest import kernel_choice, qemu
from tools.guest.config import DEFAULT_TIMEOUT, FLAVOURS, Guest
from tools.process import DevError, report, say
from tools.results import Results


def main(argv: Sequence[str]) -> int:
    # The benchmark has a command line of its own.
    ours = argv[:1] if "bench" in argv[:1] else argv
    arguments = _parser().parse_args(ours, argparse.Namespace(rest=argv[len(ours) :]))
    # Every uid in the guest runs what is built here.
    os.umask(0o022)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    kernel_choice.adopt(arguments)
    try:
        return int(arguments.action(arguments) or 0)
    except DevError as error:
        report(error)
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Or Python complains again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        say(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev", description="Build, test and run sdcardfs-ext. See docs/development.md."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    sub = commands.add_parser("demo", help="launch a game on ext4 and in each tier")
    sub.add_argument("--obb", type=Path, metavar="FILE", help="your own OBB, in zip format")
    kernel_choice.add_options(sub)
    sub.set_defaults(action=lambda arguments: demo.demo(arguments.obb))

    sub = commands.add_parser("bench", help="measure in the guest, on the host or on a device")
    sub.set_defaults(action=lambda arguments: bench.bench(arguments.rest))

    sub = commands.add_parser("test", help="build, lint and run the tests")
    sub.add_argument("--full", action="store_true", help="add the slow checks")
    kernel_choice.add_options(sub)
    sub.add_argument("only", nargs="*", metavar="STAGE", help="part of a name; default: all")
    sub.set_defaults(action=lambda arguments: suite.test(full=arguments.full, only=arguments.only))

    sub = commands.add_parser("lint", help="check style and types")
    sub.add_argument("--fix", action="store_true", help="reformat, and mend what the tools can")
    sub.add_argument("only", nargs="*", type=Path, metavar="PATH", help="default: everything")
    sub.set_defaults(action=_lint)

    sub = commands.add_parser("build", help="build the FUSE driver, programs and tests")
    sub.add_argument(
        "targets", nargs="*", metavar="TARGET", help="kernel, ksfs, programs or any CMake target"
    )
    sub.set_defaults(action=lambda arguments: _build(arguments.targets))

    sub = commands.add_parser("vm", help="run a command as root in the test guest")
    sub.add_argument("--count", action="store_true", help="make the clock count instructions")
    sub.add_argument("--arch", choices=arch.BY_NAME, help="default: x86_64, or the image's")
    sub.add_argument("--kernel", choices=FLAVOURS, default="patched")
    kernel_choice.add_options(sub)
    sub.add_argument("--cpus", type=_positive, metavar="N", help="default: 2, or 1 with --count")
    sub.add_argument(
        "--timeout",
        type=_positive,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="default: %(default)d",
    )
    sub.add_argument(
        "--boot-arg",
        action="append",
        default=[],
        metavar="ARG",
        help="add to the kernel's command line; may be repeated",
    )
    sub.add_argument("--ksfs", action="store_true", help="build and load kSFS and its drivers")
    sub.add_argument("--no-loader", action="store_true", help="do not load the BPF programs")
    sub.add_argument("--no-build", action="store_true", help="use what was last built")
    sub.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND...")
    sub.set_defaults(action=_vm)

    sub = commands.add_parser("dist", help="pack the programs for other Linux hosts")
    sub.set_defaults(action=lambda _: print(dist.pack()))

    sub = commands.add_parser("sdk", help="install libextfuse, for your own file system")
    sub.add_argument("prefix", type=Path, metavar="PREFIX")
    sub.set_defaults(action=lambda arguments: print(sdk.install(arguments.prefix)))

    sub = commands.add_parser("series", help="write the kernel patches for git am")
    sub.add_argument(
        "--target",
        choices=series.TARGETS,
        default=linux.DEFAULT_VERSION,
        help="the kernel to be patched; default: %(default)s",
    )
    sub.add_argument("directory", type=Path, metavar="DIR")
    sub.set_defaults(action=_series)
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _build(targets: Sequence[str]) -> None:
    others = [target for target in targets if target != "ksfs"]
    if others or not targets:
        build.build(others)
    if "ksfs" in targets:
        build.prepare_host()
        guest = Guest([])
        if guest.built_kernel:
            guest.built_kernel.build()
        print(*ksfs_modules.build(guest), sep="\n")


def _lint(arguments: argparse.Namespace) -> int:
    results = Results()
    for name, check in lint.checks(fix=arguments.fix, only=arguments.only).items():
        results.check(name, check)
    return results.finish()


def _vm(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise DevError("name a command to run, as in: ./dev vm -- uname -r")
    choice = kernel_choice.current()
    guest = Guest(
        command,
        arch=arch.BY_NAME[arguments.arch] if arguments.arch else choice.arch,
        flavour=arguments.kernel,
        loader=not arguments.no_loader,
        boot_args=arguments.boot_arg,
        count=arguments.count,
        cpus=arguments.cpus or (1 if arguments.count else 2),
        timeout=arguments.timeout,
    )
    if choice.image:
        if guest.arch.system is not choice.arch:
            raise DevError(f"{choice.image} is for {choice.arch.name}, not {guest.arch.name}")
        if guest.flavour not in ("patched", "stock"):
            raise DevError("with --kernel-image, --kernel is patched or stock: say which yours is")
    elif guest.arch is not arch.X86_64 and arguments.kernel != "patched":
        raise DevError(
            f"there is no {arguments.kernel} kernel for {guest.arch.name}: use --arch x86_64"
        )
    if not arguments.no_build:
        build.build_for(guest)
    if arguments.ksfs:
        guest = replace(guest, modules=ksfs_modules.build(guest))
    return qemu.run(guest)


def _series(arguments: argparse.Namespace) -> None:
    apt.install(["git"])
    for patch in series.export(arguments.directory, series.TARGETS[arguments.target]):
        print(patch)
