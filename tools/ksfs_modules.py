# SPDX-License-Identifier: Apache-2.0
"""kSFS and its drivers as modules for a guest's kernel. They are built only when asked for."""

import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ksfs.wasm2kernel.binary import Refused
from ksfs.wasm2kernel.driver import translate
from tools import apt, cache, ksfs_drivers, linux, paths, series
from tools.guest.config import Guest
from tools.process import JOBS, DevError, run

_ROOT = paths.ROOT / "ksfs"
_DRIVER_FILES = ("kernel/Kbuild", "kernel/wasm.h", "kernel/wasm_ops.h")
# A module's BTF would tie it to one build of the kernel.
_VARIABLES = ("W=1", "KCFLAGS=-Werror", "CONFIG_KSFS_FS=m", "CONFIG_DEBUG_INFO_BTF_MODULES=")


def build(guest: Guest, drivers: Mapping[str, Path] | None = None) -> list[Path]:
    """The modules in load order, for these .wasm files by name, or for exFAT and NTFS.

    The guest's kernel has been built.
    """
    if guest.choice.image:
        raise DevError("kSFS cannot be built for --kernel-image: build it with your kernel")
    if drivers is None:
        drivers = {name: ksfs_drivers.wasm(name) for name in ksfs_drivers.NAMES}
    core = _module(guest, "ksfs", series.read_tree(_ROOT, ("include", "kernel")))
    with ThreadPoolExecutor(JOBS) as pool:
        return [core, *pool.map(lambda item: _driver(guest, core, *item), drivers.items())]


def _driver(guest: Guest, core: Path, name: str, wasm: Path) -> Path:
    files = dict(series.read_tree(_ROOT, _DRIVER_FILES))
    files["kernel/Kbuild"] += b"obj-m := $(ksfs-drivers)\n"
    files["kernel/Kbuild"] += b"KBUILD_EXTRA_SYMBOLS := $(src)/core.symvers\n"
    files["kernel/core.symvers"] = core.with_name("Module.symvers").read_bytes()
    try:
        files[f"kernel/ksfs_{name}.c"] = translate(name, wasm.read_bytes()).encode()
    except Refused as error:
        raise DevError(f"{wasm} cannot run in the sandbox: {error}") from error
    return _module(guest, f"ksfs_{name}", files)


def _module(guest: Guest, name: str, files: series.Tree) -> Path:
    kernel = guest.built_kernel
    identity = kernel.image().with_name("config").read_text() if kernel else linux.headers().name

    def produce(directory: Path) -> None:
        apt.install(["llvm-19"])
        work = directory / "work"
        series.write_tree(work, files)
        make = kernel.module_make() if kernel else ["make", f"-sj{JOBS}", f"-C{linux.headers()}"]
        make += [f"M={work}/kernel", *_VARIABLES, "modules"]
        output = run(make, failure=f"{name}.ko does not compile")
        # objtool and modpost warn and still succeed.
        if "warn" in output.lower():
            raise DevError(f"{name}.ko builds with warnings", output)
        # Without the folder, which differs from build to build.
        symbols = (work / "kernel/Module.symvers").read_text().replace(f"{work}/kernel/", "")
        (directory / "Module.symvers").write_text(symbols)
        strip = ["llvm-strip-19", "--strip-debug", "-o", f"{directory}/{name}.ko"]
        run([*strip, work / f"kernel/{name}.ko"])
        shutil.rmtree(work)

    inputs = (identity, _VARIABLES, files)
    return cache.step(f"{name}.ko", f"building {name}.ko", produce, *inputs) / f"{name}.ko"
