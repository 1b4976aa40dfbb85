# SPDX-License-Identifier: Apache-2.0
"""Where things are on the machine under test, and who uses them."""

from dataclasses import dataclass
from pathlib import PurePath

MEDIA_RW = 1023
# Every app is in this group, which the write view goes by.
EVERYBODY = 9997
GAME, GAME_UID = "com.example.game", 10057
# The quota project of its OBB directory.
GAME_PROJECT = GAME_UID + 30000
OTHER, OTHER_UID = "com.example.other", 10058

# From the top of the lower tree or of a mount. The game's files are in one of the first two, which
# have as many components.
GAME_FOLDER = PurePath("0/Android/obb", GAME)
SHARED_FOLDER = PurePath("0/Games/library", GAME)
RENAMES_FOLDER = PurePath("0/Download")

# How the game reaches a tier: the values of --where.
WHERE = {
    "own": "in the app's own directory of a per-uid mount",
    "cover": "under a cover on the model, as an app with all-files access",
    "view": "in a shared folder of the write view",
}
VIEWS = ("default", "read", "write", "full")


@dataclass(frozen=True)
class Layout:
    """The benchmark's directory."""

    top: PurePath
    disk_name: str = "disk"

    @property
    def disk(self) -> PurePath:
        return self.top / self.disk_name

    # All at the same depth, so that a path costs the baseline as many components as the others.
    @property
    def lower(self) -> PurePath:
        return self.disk / "media"

    @property
    def mount_point(self) -> PurePath:
        return self.top / "fuse/media"

    @property
    def covered(self) -> PurePath:
        """The mount of the model, when a tier covers its folders."""
        return self.top / "covered/media"

    def view(self, name: str) -> PurePath:
        return self.top / name / "emulated"

    @property
    def packages_list(self) -> PurePath:
        return self.top / "packages.list"

    @property
    def covers(self) -> PurePath:
        return self.top / "covers"

    @property
    def script(self) -> PurePath:
        return self.top / "replay"


@dataclass(frozen=True)
class Site:
    """Where and how a workload runs."""

    layout: Layout
    # The top of the file system under test.
    root: PurePath
    folder: PurePath = GAME_FOLDER
    gid: int = GAME_UID
    renames: bool = False

    @property
    def options(self) -> list[str]:
        """For fs-workload and obb-launch."""
        renames = [f"--rename-in={self.layout.lower / RENAMES_FOLDER}"] * self.renames
        return [f"--uid={GAME_UID}", *[f"--gid={self.gid}"] * (self.gid != GAME_UID), *renames]
