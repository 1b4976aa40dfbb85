# SPDX-License-Identifier: Apache-2.0
"""Suites that others wrote, run through a per-uid mount on a casefolded ext4."""

import re
import shlex
from collections import Counter

import pytest

from tools import apt, external_suites

START = "chattr +F $lower; start {}"

# Why a test of pjdfstest must fail, and a pattern for the names of those tests.
EXPECTED_FAILURES = {
    "FIFOs, sockets, devices and symbolic links cannot be made": (
        r".*::(block|char|fifo|socket|symlink)(::.*)?"
        r"|.*::(eloop_comp|eloop_final_comp|enoent_symlink)"
        r"|(mkfifo|mknod)::(changed_time_fields_success|permission_bits_from_mode|uid_gid_eq_.*)"
        r"|open::(fifo_nonblock_wronly|open_nofollow|socket_error)"
        r"|symlink::(changed_parent_time_success|create_symlink.*)"
        r"|rename::preserve_metadata_symlink|utimensat::follow_symlink"
    ),
    "hard links cannot be made": (
        r"link::(changed_ctime_success|remove_link|share_metadata)::regular"
        r"|rename::(preserve_metadata|to_multiply_linked)::regular"
        r"|unlink::(unchanged_ctime_failed|update_ctime_success)::regular"
    ),
    "chmod changes nothing": r"chmod::(change_perm::.*|clear_isgid_bit|update_ctime::.*)",
    "a new file's owner and mode are not its creator's": (
        r"(mkdir|open)::(permission_bits_from_mode|uid_gid_eq_euid_egid)"
    ),
    "setting times needs the right to write, so a refusal is EACCES and not EPERM": (
        r"utimensat::(nobody|write_perm)"
    ),
}
EXPECTED_SKIPS = {
    "they remount through mount.fuse, and the VFS answers them anyway": r".*::erofs_.*",
    "the mount is noexec": r".*::etxtbsy",
    "hard links cannot be made": r"link::link_count_max",
}
# The suite's users may only read, as its tests of refusals need. These run again with "write".
NEED_A_WRITER = (
    "ftruncate::affected_create_flags_only",
    "posix_fallocate::affected_only_create_flags",
    "rename::write_access_required_subdir",
)


def quoted(path):
    return shlex.quote(str(path))


@pytest.fixture(scope="module")
def apps(guest):
    """One boot for the short checks of every tier."""
    apt.install(["sqlite3"])
    commands = "chattr +F $lower; . ./wal.sh; mke2fs -q -d . /data/main.obb 1M >/dev/null"
    commands += """
        mkdir /mnt/obb
        for tier in bpf passthrough none; do
            start $tier
            echo $tier wal: $(wal $own/$tier.db $own/$tier.db 10)
            as 10057 cp /data/main.obb $own/$tier.obb
            mount -o loop,ro $own/$tier.obb /mnt/obb
            echo $tier obb: $(cmp wal.sh /mnt/obb/wal.sh && echo same)
            umount /mnt/obb
            until umount $mount 2>/dev/null; do sleep 0.05; done
        done"""
    return guest(commands).splitlines()


def test_sqlite_in_wal_mode_from_two_processes(apps, tier):
    assert f"{tier} wal: wal ok 20|20|30" in apps


def test_an_obb_mounts_through_a_loop_device(apps, tier):
    assert f"{tier} obb: same" in apps


@pytest.mark.full
def test_sqlite_at_length_and_by_two_spellings(guest, tier):
    apt.install(["sqlite3"])
    # In the none tier, only one spelling at a time can map a file for writing.
    second = "save.db" if tier == "none" else "SAVE.DB"
    output = guest(f"{START.format(tier)}; . ./wal.sh; wal $own/save.db $own/{second} 200", cpus=2)
    assert output.split() == ["wal", "ok", "400|400|600"]


@pytest.mark.full
def test_fsx(guest, tier):
    fsx = f"{quoted(external_suites.fsx())} -N 100000 -S 1 -f fsx.toml -P /dev/shm"
    output = guest(f"{START.format(tier)}; as 10057 {fsx} $own/f", timeout=5400)
    assert "All operations completed A-OK!" in output


@pytest.mark.full
def test_fio_with_verification(guest, tier):
    apt.install(["fio"])
    output = guest(f"{START.format(tier)}; as 10057 fio --directory=$own verify.fio")
    assert re.findall(r"^\S+: \(groupid=.*err= *(\d+)", output, re.MULTILINE) == ["0"] * 7
    assert len(re.findall(r"^ +READ: ", output, re.MULTILINE)) == 7


@pytest.mark.full
def test_pjdfstest(guest, tier):
    pjdfstest = f"{quoted(external_suites.pjdfstest())} -c pjdfstest.toml -p $mount -s /dev/shm"
    output = guest(f"""
        printf 'one:x:10061:10061::/:\\ntwo:x:10062:10062::/:\\n' >/data/passwd
        printf 'one:x:10061:\\ntwo:x:10062:\\n' >/data/group
        for file in passwd group; do mount --bind /data/$file /etc/$file; done
        chattr +F $lower
        serve {tier} --mount=$mount --default-grant=read
        export RUST_BACKTRACE=0
        {pjdfstest} || :
        for uid in 10061 10062; do sdcardctl grant $mount $uid write; done
        {pjdfstest} {" ".join(NEED_A_WRITER)} || :""")

    def expected(name):
        for result, reasons in (("FAILED", EXPECTED_FAILURES), ("skipped", EXPECTED_SKIPS)):
            if any(re.fullmatch(pattern, name) for pattern in reasons.values()):
                return result
        return "ok"

    results = dict(re.findall(r"^(\S+) +(ok|FAILED|skipped)$", output, re.MULTILINE))
    print(tier, dict(Counter(results.values())))
    assert f" {len(results)} total" in output
    assert results == {name: expected(name) for name in results}
