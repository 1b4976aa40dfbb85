# SPDX-License-Identifier: Apache-2.0
"""Installing and downloading Debian packages, from the mirror that apt already uses."""

import functools
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from tools import cache, paths
from tools.process import DevError, capture, progress, run

T = TypeVar("T")

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_RETRIES = ("-o", "Acquire::Retries=3")
_update_lock = threading.Lock()


def missing(packages: Sequence[str]) -> list[str]:
    listing = capture(["dpkg-query", "-W", "-f", "${db:Status-Status} ${Package}\n", *packages])
    installed = re.findall(r"^installed (\S+)$", listing.stdout, re.MULTILINE)
    return [package for package in packages if package not in installed]


def install(packages: Sequence[str]) -> None:
    if not (wanted := missing(packages)):
        return
    remedy = f"as root, run: apt-get update && apt-get install {' '.join(wanted)}"
    apt_get = _apt_get_as_root(f"packages are missing; {remedy}")
    with (
        cache.locked(paths.cache_dir() / "locks" / "apt"),
        progress(f"installing {' '.join(wanted)}"),
    ):
        command = [*apt_get, "install", "--no-install-recommends", *wanted]
        _with_current_lists(lambda: run(command, failure=f"installing failed; {remedy}"))


def dependencies(package: str) -> list[str]:
    def query() -> list[str]:
        listing = capture(["apt-cache", "depends", package], env={"LC_ALL": "C"}).stdout
        if names := re.findall(r"Depends: (\S+)", listing):
            return names
        raise DevError(f"apt does not know {package}: add bookworm-security to its sources")

    return _with_current_lists(query)


def download(packages: Callable[[], Sequence[str]], directory: Path) -> None:
    """Downloads .deb files. `packages` is asked again if the lists turn out to be out of date."""

    def attempt() -> None:
        for stale in directory.glob("*.deb"):
            stale.unlink()
        run(
            ["apt-get", *_RETRIES, "download", *packages()],
            cwd=directory,
            failure="downloading failed: check that apt can reach its mirror",
        )

    _with_current_lists(attempt)


def unpack_source(package: str, suite: str, directory: Path) -> Path:
    """Unpacks a source package of another suite."""
    failure = f"cannot get {package}: apt's mirror must carry the sources of Debian {suite}"
    with _private_state(directory, "deb-src", suite) as (state, apt_get):
        run([*apt_get, "update", "--error-on=any"], failure=failure)
        run([*apt_get, "source", "--download-only", package], cwd=state, failure=failure)
        run(["dpkg-source", "--extract", next(state.glob("*.dsc")), directory / package])
    return directory / package


def unpack_backports(packages: Sequence[str], root: Path) -> None:
    """Unpacks these packages alone, where installing them would replace ones that we build with."""
    failure = "cannot get packages: apt's mirror must carry Debian bookworm-backports"
    with _private_state(root, "deb", "bookworm-backports") as (state, apt_get):
        run([*apt_get, "update", "--error-on=any"], failure=failure)
        names = [f"{package}/bookworm-backports" for package in packages]
        run([*apt_get, "download", *names], cwd=state, failure=failure)
        for deb in sorted(state.glob("*.deb")):
            run(["dpkg-deb", "--extract", deb, root])


def unpack_foreign(architecture: str, packages: Sequence[str], root: Path) -> None:
    """Unpacks packages of another architecture and all they depend on. Runs none of it."""
    failure = f"cannot get packages: apt's mirror must carry Debian bookworm for {architecture}"
    with _private_state(root, "deb", "bookworm") as (state, native_apt_get):
        (state / "status").touch()
        apt_get = [*native_apt_get, "-o", f"Dir::State::Status={state}/status"]
        apt_get += ["-o", f"APT::Architecture={architecture}"]
        apt_get += ["-o", f"APT::Architectures={architecture}"]
        run([*apt_get, "update", "--error-on=any"], failure=failure)
        download_only = ["install", "-y", "--download-only", "--no-install-recommends"]
        run([*apt_get, *download_only, *packages], failure=failure)
        for deb in sorted(state.glob("archives/*.deb")):
            run(["dpkg-deb", "--extract", deb, root])


@contextmanager
def _private_state(parent: Path, kind: str, suite: str) -> Iterator[tuple[Path, list[str]]]:
    """A temporary directory, and an apt-get that uses it and leaves the system's state alone."""
    with tempfile.TemporaryDirectory(dir=parent) as name:
        state = Path(name)
        for directory in ("archives/partial", "lists/partial"):
            (state / directory).mkdir(parents=True)
        (state / "sources.list").write_text(
            f"{kind} [signed-by={_KEYRING}] {_with_current_lists(_mirror)} {suite} main\n"
        )
        apt_get = ["apt-get", *_RETRIES]
        for option in (
            f"Dir::Etc::SourceList={state}/sources.list",
            f"Dir::Etc::SourceParts={state}/lists/partial",
            f"Dir::State::Lists={state}/lists",
            f"Dir::Cache={state}",
        ):
            apt_get += ["-o", option]
        yield state, apt_get


def _mirror() -> str:
    fields = ["Label: Debian", "Codename: bookworm", "Identifier: Packages"]
    if uris := run(["apt-get", "indextargets", "--format", "$(REPO_URI)", *fields]).split():
        return uris[0]
    raise DevError("apt has no Debian mirror: add one for bookworm to its sources")


def _with_current_lists(action: Callable[[], T]) -> T:
    """Updates the package lists only if `action` fails with the present ones."""
    try:
        return action()
    except DevError:
        with _update_lock:
            _update()
        return action()


@functools.cache
def _update() -> None:
    apt_get = _apt_get_as_root("apt's lists are out of date; as root, run: apt-get update")
    with progress("updating apt's package lists"):
        # An unrelated source may be broken. If one of ours is, the caller's retry says so.
        capture([*apt_get, "update"])


def _apt_get_as_root(refusal: str) -> list[str]:
    command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qy", *_RETRIES]
    command += ["-o", "DPkg::Lock::Timeout=300"]
    if os.geteuid() == 0:
        return command
    if not shutil.which("sudo") or capture(["sudo", "true"]).returncode != 0:
        raise DevError(refusal)
    return ["sudo", *command]
