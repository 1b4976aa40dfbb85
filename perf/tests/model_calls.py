# SPDX-License-Identifier: Apache-2.0
"""Makes calls on mediaprovider-model as several uids, and prints how each ended, as JSON.

Runs as root in the guest. The arguments are an empty casefolded directory and the model's options.
"""

import ctypes
import errno
import json
import os
import subprocess
import sys
from pathlib import Path

CALLERS = {
    "scoped": 10001,
    "all-files": 10002,
    "legacy-write": 10003,
    "legacy-read": 10004,
    "legacy-none": 10005,
    "installer": 10006,
    "unknown": 1013,
    "shell": 2000,
}
LIBC = ctypes.CDLL(None, use_errno=True)


def access(path, mode):
    if LIBC.access(path.encode(), mode):
        raise OSError(ctypes.get_errno(), path)


def write_and_read(path):
    Path(path).write_text("data")
    assert Path(path).read_text() == "data"
    assert Path(path).stat().st_size == 4


def calls(own):
    return {
        "stat": lambda: Path("games/ROM").stat() and None,
        "read": lambda: Path("Games/rom").read_text() and None,
        "R_OK": lambda: access("Games/rom", os.R_OK),
        "touch": lambda: os.utime("Games/rom"),
        "list": lambda: " ".join(sorted(os.listdir("Games"))),
        "W_OK Games": lambda: access("Games", os.W_OK),
        "W_OK deeper": lambda: access("Games/saves", os.W_OK),
        "W_OK Download": lambda: access("Download", os.W_OK),
        "create": lambda: write_and_read(f"Games/saves/{own}"),
        "create Download": lambda: write_and_read(f"Download/{own}"),
        "create a:b": lambda: write_and_read("Download/a:b"),
        "rename own": lambda: Path(f"Download/{own}").rename(f"Games/saves/{own}") and None,
        "unlink own": lambda: Path(f"Games/saves/{own}").unlink(),
        "rename": lambda: Path(f"Documents/{own}").rename(f"Documents/{own}2") and None,
        "unlink": lambda: Path(f"Music/{own}").unlink(),
        "mkdir": lambda: Path(own).mkdir(),
        "rmdir": lambda: Path(f"empty-{own}").rmdir(),
        "obb": lambda: Path("Android/obb/com.scoped/main").read_text() and None,
        ".nomedia": lambda: Path("Android/obb/.nomedia").read_text() and None,
    }


def attempt(uid, call):
    os.setresuid(uid, uid, 0)
    try:
        return call() or "ok"
    except OSError as error:
        return errno.errorcode[error.errno]
    finally:
        os.setresuid(0, 0, 0)


def main():
    root, *options = sys.argv[1:]
    source, mount = Path(root, "source"), Path(root, "mount")
    user = "" if "--removable" in options else "0"
    files = ["Games/rom", "Android/obb/com.scoped/main", "Android/obb/.nomedia"]
    files += [f"{folder}/{own}" for folder in ("Documents", "Music") for own in CALLERS]
    for folder in ("Games/saves", "Download", *(f"empty-{own}" for own in CALLERS)):
        (source / user / folder).mkdir(parents=True)
    for file in files:
        (source / user / file).parent.mkdir(parents=True, exist_ok=True)
        (source / user / file).write_text("data")
    mount.mkdir()

    command = ["mediaprovider-model", *options, source, mount]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as model:
        assert model.stdout.readline() == b"ready\n"
        os.setxattr(mount, "user.model.package.com.scoped", b"10001")
        for name in list(CALLERS)[1:-2]:
            os.setxattr(mount, f"user.model.{CALLERS[name]}", name.encode())
        os.chdir(mount / user)
        ends = {
            name: {what: attempt(uid, call) for what, call in calls(name).items()}
            for name, uid in CALLERS.items()
        }
        os.chdir("/")
        subprocess.run(["umount", mount], check=True)
    owner = (source / user / "all-files").stat().st_uid
    print(json.dumps({"calls": ends, "owner": owner, "status": model.returncode}))


if __name__ == "__main__":
    main()
