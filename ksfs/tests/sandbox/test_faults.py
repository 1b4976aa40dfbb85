# SPDX-License-Identifier: Apache-2.0
"""Each fault of faulty_driver.c ends in an error for its own mount. One boot runs them all."""

import re
from pathlib import Path

import pytest

from tools import apt, linux, paths
from tools.process import run


def failing(step, cause, faults):
    state = "unmounted" if step == "mount" else "failed"
    outcome = rf"{step} EIO {state} \[the faulty mount has failed: {cause}[^]]*\]"
    return dict.fromkeys(faults.split(), outcome)


# What run_faults.c prints: the first step that fails, its errno, the mount's state and the log.
OUTCOMES = {
    "honest": "none 0 alive",
    "options": r"write EROFS alive",
    "log_control_codes": r"none 0 alive \[faulty says: a\?b\?\[2J%s\]",
    **failing("fsync", "the device cannot be written", "lose_device"),
    **failing("open", "the device cannot be written", "lose_metadata"),
    "no_space": "store SIGBUS alive",
    "remount": "fsync EROFS alive",
    # The code.
    **failing(
        "open",
        "access out of bounds",
        "load_past_end store_past_end load_wrapping copy_from_past_end copy_to_past_end "
        "fill_wrapping read_into_past_end write_from_wrapping log_past_end",
    ),
    **failing("open", "over budget", "loop endless_calls endless_reads endless_flushes"),
    **failing("fsync", "over budget in the extents", "slow_extents"),
    **failing("truncate", "over budget", "slow_resize"),
    **failing("open", "stack overflow", "recursion thin_recursion wide_recursion"),
    **failing("open", "division", "divide_by_zero remainder_by_zero divide_overflow"),
    **failing("open", "bad indirect call", "call_null call_wrong_type call_past_table"),
    **failing("open", "abort", "abort"),
    **failing("open", "stopped by umount -f", "stop_loop"),
    **failing("statfs", "stopped by umount -f", "loop_in_reclaim"),
    **failing("mount", "abort", "abort_in_start"),
    **failing("fsync", "abort", "abort_in_writeback"),
    "abort_in_forget": r"none 0 failed \[.*failed: abort.*",
    "abort_in_unmount": r"none 0 alive \[.*failed: abort.*",
    "exhaust_memory": r"open EIO failed \[the driver is refused .*failed: abort.*",
    "kill_mount": r"mount killed unmounted \[.*failed: killed.*",
    # The replies.
    **failing("mount", "false address", "buffer_past_end buffer_unaligned"),
    **failing(
        "mount",
        "false description",
        "mount_version mount_flags mount_block_odd mount_block_small mount_time_step "
        "mount_time_range",
    ),
    **failing("mount", "false attributes", "root_is_file"),
    **failing("statfs", "false statistics", "statfs_block statfs_free"),
    **failing(
        "open",
        "false header",
        "header_short header_long header_restart header_missing header_length_zero "
        "header_error_with_data header_positive_error",
    ),
    **failing("open", "false node", "entry_node_zero entry_node_root"),
    **failing("open", "false attributes", "attr_type attr_size attr_no_links attr_nanoseconds"),
    **failing(
        "list",
        "false listing",
        "list_slash list_nul list_empty_name list_long_name list_type list_no_progress "
        "list_cookie list_cut_name list_cut_header",
    ),
    **failing("list", "false header", "list_too_much"),
    **failing(
        "read",
        "false extents",
        "map_past_device map_wrapping map_unaligned map_empty map_gap map_overlap map_type "
        "map_padding map_hole_with_place map_indirect_and_more map_valid map_none map_elsewhere "
        "map_count",
    ),
    **failing("readlink", "false target", "link_nul link_empty"),
    **failing("readlink", "false header", "link_long"),
    **failing("read_small", "false node", "entry_changes_type"),
    **failing("read_small", "false header", "read_too_much"),
    **failing("write_small", "false size", "write_size"),
    **failing("write", "false extents", "allocate_hole"),
    **failing("fsync", "node 2 cannot keep its data", "valid_refused"),
    **failing("fsync", "node 2 is larger than the device", "larger_than_device"),
    **failing("truncate", "false size", "size_ignored"),
    **failing("create", "false node", "create_old_node"),
    **failing("create", "false attributes", "create_wrong_type"),
    **failing("link", "false node", "link_other_node"),
    **failing("unlink", "false header", "unasked_reply"),
    # These fail one call.
    "error_for_the_vfs": "open EIO alive",
    "entry_own_parent": "descend ELOOP alive",
}


@pytest.fixture(scope="module")
def outcomes(machine):
    apt.install(["wasi-libc"])
    wasm = machine.directory / "faulty.wasm"
    clang = ["clang-19", "--target=wasm32-wasi", "-mcpu=mvp", "-mbulk-memory", "-O1", "-nostdlib"]
    clang += ["-Wall", "-Wextra", "-Werror", "-Wno-infinite-recursion"]
    clang += [f"-I{paths.ROOT}/ksfs/include", f"-I{linux.source()}/uapi"]
    source = Path(__file__).with_name("faulty_driver.c")
    run([*clang, "-Wl,--no-entry,--stack-first", source, "-o", wasm])
    disks = "$(losetup -f --show a) a $(losetup -f --show b) b"
    script = "mount -t tmpfs -o size=256K disks /mnt; cd /mnt; truncate -s 128K a b; "
    script += f"{machine.compile('run_faults')} {disks} {' '.join(OUTCOMES)}"
    return dict(line.split(" ", 1) for line in machine.run(script, {"faulty": wasm}))


@pytest.mark.parametrize("fault", OUTCOMES)
def test_fault(outcomes, fault):
    assert re.fullmatch(OUTCOMES[fault], outcomes[fault])
