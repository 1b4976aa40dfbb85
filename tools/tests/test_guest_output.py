# SPDX-License-Identifier: Apache-2.0
import pytest

from tools.guest import console
from tools.guest.stream import Stream

MARKER = b"\x1emarker"


@pytest.mark.parametrize("size", [1, 2, 5, 100])
def test_stream_ends_at_the_marker_however_it_is_cut(size):
    payload = b"line\n\x1emark\0\xff\x1e"
    wire = payload + MARKER + b"137\n"
    received = bytearray()
    stream = Stream(received.extend, MARKER)
    for start in range(0, len(wire), size):
        assert stream.status is None
        stream.feed(wire[start : start + size])
    assert (received, stream.status) == (payload, 137)


def test_stream_passes_an_unfinished_line_at_once():
    received = []
    Stream(received.append, MARKER).feed(b"working...")
    assert received == [b"working..."]


@pytest.mark.parametrize(
    "message",
    [
        "WARNING: CPU: 0 PID: 1 at fs/fuse/dir.c:1 fuse_lookup+0x1/0x2",
        "BUG: kernel NULL pointer dereference, address: 0000000000000000",
        "kernel BUG at fs/dcache.c:1!",
        "Oops: general protection fault",
        "INFO: task cat:90 blocked for more than 120 seconds.",
        "Kernel panic - not syncing: Attempted to kill init!",
        "BUG: KASAN: slab-use-after-free in fuse_lookup+0x1/0x2",
        "WARNING: possible circular locking dependency detected",
        "kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)",
        "kmemleak: Kernel memory leak detector disabled",
    ],
)
def test_kernel_fault_is_reported_with_its_trace(message):
    log = f"[    4.000000] {message}\n[    4.000001] Call Trace:"
    assert console.kernel_report(log) == log


def test_boot_notices_are_not_faults():
    log = (
        "[    0.1] Speculative Return Stack Overflow: WARNING: See the documentation\n"
        "[    3.5] fuse_ext: loading out-of-tree module taints kernel.\n"
    )
    assert console.kernel_report(log) == ""
