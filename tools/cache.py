# SPDX-License-Identifier: Apache-2.0
"""Steps whose results are shared by all checkouts and by concurrent runs."""

import fcntl
import hashlib
import inspect
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tools import paths
from tools.process import progress, say


def digest(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


@contextmanager
def locked(lock_file: Path) -> Iterator[None]:
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    with lock_file.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another ./dev, which holds {lock_file}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def step(name: str, activity: str, produce: Callable[[Path], None], *inputs: object) -> Path:
    """Returns the directory that `produce` filled, calling it only if no earlier call finished.

    The key is `inputs` and the source of `produce`. A finished directory never changes again.
    """
    directory = paths.cache_dir() / f"{name}-{digest(inspect.getsource(produce), *inputs)}"
    # A marker, where a rename would break results that record their own path.
    finished = directory / ".finished"
    if not finished.exists():
        with locked(paths.cache_dir() / "locks" / directory.name):
            if not finished.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                with progress(activity):
                    produce(directory)
                finished.touch()
    return directory


def if_changed(stamp: Path, key: str, action: Callable[[], None]) -> None:
    """Calls `action` unless its last call had the same key and finished."""
    if stamp.exists() and stamp.read_text() == key:
        return
    stamp.unlink(missing_ok=True)
    action()
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.write_text(key)
