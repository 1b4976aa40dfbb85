# SPDX-License-Identifier: Apache-2.0
"""The initramfs of one boot: init.sh, the modules, and the script that describes the run."""

import os
import shlex
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tools import cross, fuse_module, linux, paths
from tools.arch import X86_64
from tools.guest.config import Guest
from tools.process import DevError, quote

# The guest mounts its own file systems here.
_GUEST_OWNED = tuple(map(Path, ("/data", "/dev", "/mnt", "/proc", "/run", "/sys", "/tmp")))
# An Arm guest has these from the sysroot.
_PROGRAM_DIRECTORIES = tuple(map(Path, ("/bin", "/lib", "/sbin", "/usr")))


def create(guest: Guest, end_marker: str) -> bytes:
    native = guest.arch is X86_64
    busybox = linux.boot_files() / "busybox" if native else cross.sysroot() / "bin/busybox"
    modules = [*(_modules(guest) if guest.has_debians_kernel else []), *guest.modules]
    files = {path.name: path.read_bytes() for path in (*modules, busybox)}
    files["init"] = Path(__file__).with_name("init.sh").read_bytes()
    files["run.sh"] = os.fsencode(_run_script(guest, modules, end_marker))
    return cpio(files)


def cpio(files: Mapping[str, bytes]) -> bytes:
    """An archive of executable files in the "newc" format."""
    archive = bytearray()
    for inode, (name, content) in enumerate([*files.items(), ("TRAILER!!!", b"")], 1):
        fields = (inode, stat.S_IFREG | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0)
        header = "070701" + "".join(f"{value:08x}" for value in (*fields, len(name) + 1, 0))
        for part in (f"{header}{name}\0".encode(), content):
            archive += part
            archive += bytes(-len(archive) % 4)
    return bytes(archive)


def _modules(guest: Guest) -> list[Path]:
    modules = [linux.boot_files() / f"{name}.ko" for name in linux.GUEST_MODULES]
    if guest.patched:
        if not fuse_module.path().exists():
            raise DevError("the FUSE driver is not built: run ./dev build")
        modules.append(fuse_module.path())
    return modules


def _run_script(guest: Guest, modules: Iterable[Path], end_marker: str) -> str:
    system = guest.arch.system
    ours = ":".join(f"{arch.out_dir}/bin" for arch in dict.fromkeys((guest.arch, system)))
    bpf_object = system.out_dir / "etc/bpf/sdcardfsExt.bpf"
    loads_programs = guest.patched and guest.loader
    finds_leaks = guest.flavour == "debug" and guest.arch is X86_64
    variables = {
        "modules": " ".join(module.stem for module in modules),
        "loader": system.out_dir / "bin/sdcardfs-ext-loader" if loads_programs else "",
        "bpf_object": bpf_object,
        "end_marker": end_marker,
        "kmemleak": "/sys/kernel/debug/kmemleak" if finds_leaks else "",
    }
    environment = {
        "PATH": f"{ours}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": "/root",
        "LANG": "C.UTF-8",
        "SDCARDFS_EXT_GUEST": "patched" if guest.patched else "stock",
        "SDCARDFS_EXT_BPF_OBJECT": bpf_object,
    }
    # Debian's env, so that busybox does not put its own applet in place of the command.
    start = ["exec", "/usr/bin/env", "-i", *(f"{k}={v}" for k, v in environment.items())]
    # env would take a command with "=" in its name for one more variable.
    start += ["/bin/sh", "-c", 'exec "$@"', "dev", *guest.command]
    needed = sorted({paths.ROOT, paths.out_dir(), guest.cwd, *guest.needs})
    closed = _closed_directories(needed)
    sysroot = None if guest.arch is X86_64 else cross.sysroot()
    functions: dict[str, list[list[str]]] = {
        "make_layers": [["mkdir", "-p", f"/layers{directory}"] for directory in closed],
        "share_host_files": _share_commands(needed, closed, sysroot),
        "run_command": [["cd", str(guest.cwd)], start],
    }
    lines = [f"{name}={shlex.quote(str(value))}" for name, value in variables.items()]
    for name, commands in functions.items():
        lines += [f"{name}() {{", ":", *map(quote, commands), "}"]
    return "\n".join(lines) + "\n"


def _closed_directories(needed: Iterable[Path]) -> list[Path]:
    """The directories that would keep other uids from the `needed` paths, such as a 0700 home."""
    on_the_way = {directory for path in needed for directory in (path, *path.parents)}
    return sorted(d for d in on_the_way if d.is_dir() and not d.stat().st_mode & stat.S_IXOTH)


def _share_commands(
    needed: Iterable[Path], closed: Sequence[Path], sysroot: Path | None
) -> list[list[str]]:
    """Shares the host's top level, then what is `needed` inside the guest's own file systems."""
    top_level = [entry for entry in sorted(Path("/").iterdir()) if entry not in _GUEST_OWNED]
    disks = [path for path in Path("/mnt").glob("*") if os.path.ismount(path)]
    covered = [p for p in sorted({*needed, *disks}) if not set(p.parents).isdisjoint(_GUEST_OWNED)]
    commands = []
    for path in top_level + covered:
        if sysroot and path in _PROGRAM_DIRECTORIES:
            commands.append(["share", f"/host{sysroot}", str(path)])
        elif path.is_symlink():
            commands.append(["ln", "-s", os.readlink(path), f"/new{path}"])
        elif path.is_dir() or path.is_file():
            # The overlay makes look-ups slower, so it serves only the trees that need it.
            hides_modes = any(directory.is_relative_to(path) for directory in closed)
            commands.append(["share", "/open" if hides_modes else "/host", str(path)])
    return commands
