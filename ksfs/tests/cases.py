# SPDX-License-Identifier: Apache-2.0
"""In the guest: what users do with a card. Prints a line of JSON for each case.

A driver's cases share a volume, and each mounts it anew. Each ends with the volume unmounted.
"""

import json
import os
import shutil
import stat
import struct
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

from ksfs.tests.volume import (
    Volume,
    contents,
    error_of,
    is_read_only,
    remount_writable,
    run,
    sync_volume,
)

KIB = 1 << 10
MIB = 1 << 20
CHECKOUT = Path(__file__).parents[2]
CASES = {"exfat": [], "ntfs": []}


def case(*drivers):
    def register(function):
        for driver in drivers or CASES:
            CASES[driver].append(function)
        return function

    return register


def available(top):
    status = os.statvfs(top)
    return status.f_bavail * status.f_frsize


def write_at(path, offset, data):
    with open(path, "r+b", buffering=0) as file:
        assert os.pwrite(file.fileno(), data, offset) == len(data)


@case()
def a_full_volume_refuses_and_recovers(volume):
    """Comes first, so that the other cases get clusters that hold no zeros."""
    with volume.mounted() as top:
        before = available(top)
        with open(top / "all", "wb", buffering=0) as file:
            written = 0
            while not (error := error_of(file.write, b"\xee" * MIB)):
                written = file.tell()
            os.fsync(file.fileno())
        assert (error, (top / "all").stat().st_size) == ("ENOSPC", written)
        assert before - 64 * KIB <= written <= before
        assert error_of(os.rename, top / "all", top / "everything") is None
        (top / "everything").unlink()
        assert available(top) >= before - 64 * KIB


@case()
def what_was_never_written_reads_as_zeros(volume):
    expected = b"start".ljust(100_001, b"\0") + b"middle".ljust(200_000, b"\0")
    with volume.mounted() as top:
        (top / "gaps").write_bytes(b"start" + b"x" * 9000)
        sync_volume(top)
        os.truncate(top / "gaps", 5)
        os.truncate(top / "gaps", len(expected))
        write_at(top / "gaps", 100_001, b"middle")
        with open(top / "reserved", "wb") as file:
            os.posix_fallocate(file.fileno(), 0, 70_000)
    with volume.mounted() as top:
        assert (top / "gaps").read_bytes() == expected
        assert (top / "reserved").read_bytes() == bytes(70_000)
        write_at(top / "gaps", 50_001, b"late")
    with volume.mounted() as top:
        assert (top / "gaps").read_bytes() == expected[:50_001] + b"late" + expected[50_005:]


@case()
def files_that_grow_in_turns_keep_their_data(volume):
    pieces = [[bytes([3 * turn + n]) * 4100 for turn in range(50)] for n in range(2)]
    with (
        volume.mounted() as top,
        open(top / "even", "wb", 0) as even,
        open(top / "odd", "wb", 0) as odd,
    ):
        for first, second in zip(*pieces, strict=True):
            even.write(first)
            odd.write(second)
    with volume.mounted() as top:
        assert (top / "odd").read_bytes() == b"".join(pieces[1])
        os.truncate(top / "odd", 4100)
        # It takes the clusters that have just been freed.
        (top / "between").write_bytes(b"b" * 100_000)
        write_at(top / "odd", 4100, b"".join(pieces[0]))
    with volume.mounted() as top:
        assert (top / "between").read_bytes() == b"b" * 100_000
        assert (top / "even").read_bytes() == b"".join(pieces[0])
        assert (top / "odd").read_bytes() == b"".join([pieces[1][0], *pieces[0]])


@case()
def names_ignore_case_and_keep_their_spelling(volume):
    names = ["Jeux vidéo", "Игры", "ゲーム", "🎮.obb", "x" * 255]
    with volume.mounted() as top:
        folder = top / "names"
        folder.mkdir()
        for name in names:
            (folder / name).write_text(name)
        assert error_of(os.mkdir, folder / "ИГРЫ") == "EEXIST"
        assert error_of(os.mkdir, folder / ("x" * 256)) == "ENAMETOOLONG"
        # Not UTF-8, and a slash in a longer form.
        for name in (b"/\xff", b"/a\xc0\xafb"):
            assert error_of(os.mkdir, bytes(folder) + name) == "EILSEQ"
    with volume.mounted() as top:
        assert sorted(os.listdir(folder)) == sorted(names)
        assert [(top / "NAMES" / name.upper()).read_text() for name in names] == names
        (folder / "ИГРЫ").rename(folder / "JEUX VIDÉO")
        assert sorted(os.listdir(folder)) == sorted(["JEUX VIDÉO", *names[2:]])
        assert (folder / "jeux vidéo").read_text() == "Игры"


@case("exfat")
def names_are_those_that_windows_can_open(volume):
    with volume.mounted() as top:
        for name in ("a:b", "a?", "a\\b", "a\tb", "..."):
            assert error_of(os.mkdir, top / name) == "EINVAL"
        (top / "dots..").write_text("dots")
        assert "dots" in os.listdir(top)
        assert error_of(os.symlink, "dots", top / "link") == "EPERM"
        assert error_of(os.link, top / "dots", top / "link") == "EPERM"


@case()
def an_open_file_outlives_its_name(volume):
    data = os.urandom(200 * KIB)
    with volume.mounted() as top:
        (top / "new").write_bytes(b"new")
        for lose in (os.unlink, lambda path: os.rename(top / "new", path)):
            with open(top / "held", "w+b", buffering=0) as file:
                file.write(data)
                os.fsync(file.fileno())
                lose(top / "held")
                # It would get the clusters, if they had been freed.
                (top / "next").write_bytes(b"n" * len(data))
                file.write(data)
                sync_volume(top)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                assert os.pread(file.fileno(), MIB, 0) == data * 2
                while_open = available(top)
            assert available(top) >= while_open + 2 * len(data)
        assert (top / "held").read_bytes() == b"new"


@case()
def directories_are_replaced_only_when_empty(volume):
    with volume.mounted() as top:
        for name in ("from/inside", "empty", "full/inside"):
            (top / name).mkdir(parents=True)
        assert error_of(os.rmdir, top / "full") == "ENOTEMPTY"
        assert error_of(os.rename, top / "from", top / "full") == "ENOTEMPTY"
        (top / "from").rename(top / "empty")
        (top / "empty").rename(top / "full/inside")
    with volume.mounted() as top:
        assert os.listdir(top / "full/inside") == ["inside"]


@case()
def a_listing_misses_nothing_while_files_are_removed(volume):
    """Even if other listings push out the copy that the driver keeps."""
    names = sorted(f"{number:03}".ljust(250, "n") for number in range(130))
    with volume.mounted() as top:
        others = [top / "many" / str(number) for number in range(9)]
        for folder in (*others, top / "many/files"):
            folder.mkdir(parents=True)
        for name in names:
            os.mknod(f"{top}/many/files/{name}")
        seen = []
        # The C library asks for 32 KiB at a time, which is 120 of these names.
        for entry in os.scandir(top / "many/files"):
            seen.append(entry.name)
            os.unlink(entry)
            if len(seen) == 100:
                assert not any(map(os.listdir, others))
        assert sorted(seen) == names
        (top / "many/files").rmdir()


@case()
def a_pulled_card_has_what_was_synced_and_says_if_it_needs_a_check(volume):
    with volume.mounted() as top:
        with open(top / "save", "wb", buffering=0) as file, open(top / "temporary", "wb"):
            # Keeps the volume marked, should a sync come by.
            os.unlink(top / "temporary")
            file.write(b"s" * 50_000)
            os.fsync(file.fileno())
            busy = volume.pulled()
        sync_volume(top)
        idle = volume.pulled()
    for card, dirty in ((busy, True), (idle, False)):
        before = Path(card.image).read_bytes()
        with card.mounted() as top:
            assert is_read_only(top) == dirty
            assert (top / "save").read_bytes() == b"s" * 50_000
        assert not dirty or Path(card.image).read_bytes() == before


@case("ntfs")
def small_files_stay_in_their_records_and_holes_take_no_space(volume):
    with volume.mounted() as top:
        (top / "small").write_bytes(b"s" * 300)
        sync_volume(top)
        before = available(top)
        (top / "small").write_bytes(b"t" * 400)
        (top / "grown").write_bytes(b"g" * 400)
        sync_volume(top)
        write_at(top / "grown", 400, b"h" * 5000)
        (top / "sparse").touch()
        write_at(top / "sparse", 1 << 33, b"end")
        assert before - available(top) <= 64 * KIB
    with volume.mounted() as top:
        assert (top / "small").read_bytes() == b"t" * 400
        assert (top / "grown").read_bytes() == b"g" * 400 + b"h" * 5000
        with open(top / "sparse", "rb") as file:
            assert os.pread(file.fileno(), 99, (1 << 33) - 2) == b"\0\0end"
        os.truncate(top / "sparse", 99_999)


@case("ntfs")
def a_hole_gets_a_cluster_that_is_larger_than_the_write(_):
    volume = Volume.format("ntfs", 6, "--cluster-size=65536")
    with volume.mounted() as top:
        assert error_of((top / "old").write_bytes, b"\xee" * 6 * MIB) == "ENOSPC"
        sync_volume(top)
        (top / "old").unlink()
        (top / "holes").touch()
        write_at(top / "holes", 200_000, b"end")
        sync_volume(top)
        write_at(top / "holes", 100_000, b"middle")
    with volume.mounted() as top:
        expected = bytes(100_000) + b"middle".ljust(100_000, b"\0") + b"end"
        assert (top / "holes").read_bytes() == expected


@case("ntfs")
def links_and_special_files(volume):
    with volume.mounted() as top:
        (top / "first").write_text("linked")
        os.link(top / "first", top / "second")
        os.link(top / "first", top / "third")
        (top / "first").unlink()
        os.symlink("SECOND", top / "link")
        os.mkfifo(top / "fifo")
        os.mknod(top / "socket", stat.S_IFSOCK)
        os.mknod(top / "device", stat.S_IFCHR, os.makedev(300, 70_000))
        os.utime(top / "second", ns=(0, -1_000_000_100))
        assert error_of(os.stat, top / "$MFT") == "ENOENT"
    with volume.mounted() as top:
        assert (top / "link").read_text() == "linked"
        status = (top / "third").stat()
        assert (status.st_nlink, status.st_mtime_ns) == (2, -1_000_000_100)
        assert (top / "fifo").is_fifo() and (top / "socket").is_socket()
        assert (top / "device").stat().st_rdev == os.makedev(300, 70_000)
        os.utime(top / "second")
    subprocess.run(
        ["vold_ksfs_test"],
        env=os.environ | {"KSFS_TEST_DEVICE": volume.device},
        stdout=sys.stderr,
        check=True,
    )


def reparse_point(tag, data):
    return struct.pack("<IH2x", tag, len(data)) + data


@case("ntfs")
def what_windows_leaves(volume):
    text = b"compressible " * 20_000
    target = "\\??\\C:\\packed".encode("utf-16-le")
    junction = struct.pack("<4H", 0, len(target), len(target) + 2, 0) + target + bytes(4)
    with volume.mounted_by_peer("compression") as top:
        (top / "packed/junction").mkdir(parents=True)
        os.setxattr(top / "packed", "system.ntfs_attrib", struct.pack("<I", 0x800))
        for name, data in (("large", text), ("replaced", text), ("small", b"small")):
            (top / "packed" / name).write_bytes(data)
        for name in ("twin", "TWIN", "A long name", "elsewhere"):
            (top / name).write_text(name)
        os.setxattr(top / "A long name", "system.ntfs_dos_name", b"ALONGN~1")
        for name, point in (
            ("packed/junction", reparse_point(0xA0000003, junction)),
            ("elsewhere", reparse_point(0x80000017, bytes(16))),
        ):
            os.setxattr(top / name, "system.ntfs_reparse_data", point)

    with volume.mounted() as top:
        large = top / "packed/large"
        assert large.stat().st_blocks * 512 < len(text) // 2
        assert error_of(write_at, large, 5, b"x") == "ENOTSUP"
        assert error_of(write_at, large, len(text), b"x") == "ENOTSUP"
        assert error_of(os.truncate, large, 5) == "ENOTSUP"
        (top / "packed/replaced").write_bytes(text[::-1])
        write_at(top / "packed/small", 5, text)

        assert [(top / name).read_text() for name in ("twin", "TWIN")] == ["twin", "TWIN"]
        assert "ALONGN~1" not in os.listdir(top)
        assert (top / "alongn~1").stat().st_nlink == 1
        (top / "A long name").rename(top / "Another name")
        assert not (top / "alongn~1").exists()
        assert (top / "packed/junction").resolve() == top / "packed"
        (top / "packed/junction").unlink()
        assert error_of((top / "elsewhere").read_bytes)
        (top / "elsewhere").unlink()
    with volume.mounted() as top:
        assert large.read_bytes() == text
        assert (top / "packed/replaced").read_bytes() == text[::-1]
        assert (top / "packed/small").read_bytes() == b"small" + text


@case("ntfs")
def a_hibernated_volume_is_not_written(volume):
    card = volume.pulled()
    with card.mounted() as top:
        (top / "hiberfil.sys").write_bytes(b"HIBR".ljust(8192, b"\0"))
    before = Path(card.image).read_bytes()
    with card.mounted() as top:
        assert error_of(os.unlink, top / "hiberfil.sys") == "EROFS"
        assert error_of(remount_writable, top) and is_read_only(top)
    assert Path(card.image).read_bytes() == before


@contextmanager
def served(source, tier):
    storage = Path("/mnt/storage")
    storage.mkdir(exist_ok=True)
    Path("/data/packages.list").write_text("com.example.game 10057\ncom.example.other 10058\n")
    options = ["--packages-list=/data/packages.list", f"--mount={storage}", f"--accel={tier}"]
    command = ["sdcardfs-ext", "-u", "1023", "-g", "1023", *options, source, "card"]
    subprocess.run(command, stdout=sys.stderr, check=True)
    try:
        assert json.loads(run("sdcardctl", "status", "--json", storage))["accel"] == tier
        yield storage
    finally:
        run("umount", storage)
        # The daemon lets go of the card a moment after its mount is gone.
        while subprocess.run(["pidof", "sdcardfs-ext"], capture_output=True, check=False).stdout:
            time.sleep(0.05)


def launch(obb, uid):
    """The digest of what the game has read, or else why it could not."""
    command = ["obb-launch", "run", f"--obb={obb}", f"--uid={uid}", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        return result.stderr.strip().rpartition(": ")[2]
    return int(json.loads(result.stdout)["digest"], 16)


@case()
def a_game_launches_through_sdcardfs_ext_and_another_app_is_refused(volume):
    folder = "Android/obb/com.example.game"
    alias = (
        "ANDROID./obb./com.example.game." if volume.driver == "exfat" else "android/OBB/COMEXA~1"
    )
    with volume.mounted_by_peer() as top:
        (top / folder).mkdir(parents=True)
        if volume.driver == "ntfs":
            os.setxattr(top / folder, "system.ntfs_dos_name", b"COMEXA~1")
        run("obb-launch", "generate", f"--obb={top}/{folder}/main.obb", "--size=1", "--assets=20")
        digest = launch(top / folder / "main.obb", 0)
    assert isinstance(digest, int), digest

    # Both tiers need a level of stacking above the card.
    for tier in ("bpf", "passthrough") if volume.driver == "exfat" else ("bpf",):
        with volume.mounted("uid=1023,gid=1023,fmask=7,dmask=7") as top, served(top, tier) as view:
            for obb in (view / folder / "main.obb", view / alias / "main.obb"):
                assert launch(obb, 10057) == digest
                assert launch(obb, 10058) == "No such file or directory"


@case()
def a_source_tree_is_copied_and_all_reads_the_same_elsewhere(volume):
    """Comes last, and so checks what all the others have left."""
    source = Path(shutil.copytree(CHECKOUT / "libextfuse", f"/dev/shm/{volume.driver}"))
    with volume.mounted() as top:
        run("cp", "-r", "--preserve=timestamps", source, top / "tree")
    found = volume.verify()
    copied = {path[5:]: facts for path, facts in found.items() if path.startswith("/tree/")}
    assert copied == contents(source)


def main():
    for driver, functions in CASES.items():
        volume = Volume.format(driver, 8)
        for function in functions:
            if sys.argv[1:] and not any(word in function.__name__ for word in sys.argv[1:]):
                continue
            try:
                function(volume)
                failure = ""
            except (AssertionError, OSError, ValueError, KeyError, subprocess.SubprocessError):
                failure = traceback.format_exc()
            print(json.dumps([driver, function.__name__, failure]), flush=True)


if __name__ == "__main__":
    main()
