# SPDX-License-Identifier: Apache-2.0
from tools import tidy
from tools.lint import Sources


def test_each_file_goes_to_the_checker_of_its_style():
    kernel_c = [
        "bpf_progs/include/policy.h",
        "kernel/fs/fuse/extfuse.c",
        "examples/stackfs/bpf/stackfs.c",
    ]
    user_c = ["bpf_progs/policy_test.cpp", "sdcardfs-ext/node.h", "examples/bindfs/permissions.h"]
    others = ["kernel/patches/1.patch", "platform/vold.patch", "perf/Android.bp", "dev", "a.py"]
    assert Sources.classify(kernel_c + user_c + others) == Sources(
        user_c=user_c,
        kernel_c=kernel_c,
        patches=["kernel/patches/1.patch"],
        python=["a.py"],
        shell=["dev"],
        blueprints=["perf/Android.bp"],
    )


def test_ninja_dependencies_are_grouped_by_object():
    listing = (
        "a.o: #deps 2, deps mtime 1 (VALID)\n    /s/a.cpp\n    /s/a b.h\n\n"
        "b.o: #deps 1, deps mtime 1 (VALID)\n    /s/b.cpp\n\n"
    )
    assert tidy.parse_dependencies(listing) == {
        "a.o": ["/s/a.cpp", "/s/a b.h"],
        "b.o": ["/s/b.cpp"],
    }
