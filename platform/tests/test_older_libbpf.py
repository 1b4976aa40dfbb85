# SPDX-License-Identifier: Apache-2.0
"""The loader with Debian's libbpf 1.1, which like Android 14's knows no struct_ops links.

Such a libbpf finds only struct_ops types that are built into the kernel, and the default guest has
ExtFUSE in a module. So the object here is a TCP congestion control. Needs ./dev build.
"""

import subprocess
from pathlib import Path

from tools import apt, cache, paths
from tools.process import run

LOADER = paths.ROOT / "libextfuse/loader"
ANDROID_LIBRARIES = "/usr/lib/x86_64-linux-gnu/android"

PROGRAMS = """
#define SEC(name) __attribute__((section(name), used))

struct tcp_congestion_ops {
    unsigned (*ssthresh)(void*);
    unsigned (*undo_cwnd)(void*);
    void (*cong_avoid)(void*, unsigned, unsigned);
    char name[16];
};

SEC("struct_ops/first") int first(void* ctx) { return 2; }
SEC("struct_ops/second") int second(void* ctx) { return 2; }
SEC("struct_ops/third") int third(void* ctx) { return 0; }

SEC(".struct_ops.link")
struct tcp_congestion_ops ops = {(void*)first, (void*)second, (void*)third, "older_libbpf"};

SEC("license") char _license[] = "GPL";
"""

# Without a link, the programs would stay registered once the pin has gone.
SCRIPT = """
registered() { grep -q older_libbpf /proc/sys/net/ipv4/tcp_available_congestion_control; }
refuses() { status=0; ./loader "$1" || status=$?; test $status = 1; }
set -ex
refuses missing.bpf
refuses sample.c
./loader sample.bpf
registered
rm /sys/fs/bpf/link_sample_ops
while registered; do sleep 0.1; done
"""


def debians_libbpf() -> Path:
    """Unpacked, so that nothing else can be built with it by mistake."""

    def produce(root: Path) -> None:
        apt.download(lambda: ["libbpf-dev"], root)
        run(["dpkg-deb", "--extract", next(root.glob("*.deb")), root])

    return cache.step("older-libbpf", "downloading Debian's libbpf", produce) / "usr"


def test_the_pinned_link_is_what_keeps_the_programs_registered(tmp_path):
    libbpf = debians_libbpf()
    archive = libbpf / "lib/x86_64-linux-gnu/libbpf.a"
    assert b".struct_ops.link" not in archive.read_bytes()

    command = ["clang++-19", "-std=gnu++20", "-Wall", "-Wextra", "-Werror", "-o", "loader"]
    command += [f"-I{LOADER}/include", f"-I{paths.ROOT}/kernel/include/uapi"]
    command += [f"-isystem{libbpf}/include", "-isystem/usr/include/android"]
    command += [LOADER / "loader.cpp", LOADER / "main.cpp", archive, "-lelf", "-lz", "-lfmt"]
    command += [f"-L{ANDROID_LIBRARIES}", f"-Wl,-rpath,{ANDROID_LIBRARIES}", "-lbase"]
    run(command, cwd=tmp_path)
    (tmp_path / "sample.c").write_text(PROGRAMS)
    run(["clang-19", "--target=bpf", "-O2", "-g", "-c", "sample.c", "-osample.bpf"], cwd=tmp_path)

    guest = [paths.ROOT / "dev", "vm", "--no-build", "--no-loader", "--timeout", "300", "--"]
    subprocess.run([*guest, "sh", "-c", SCRIPT], cwd=tmp_path, check=True)
