#!/busybox sh
# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=dash disable=SC2154
# The guest's first process. /run.sh, from initramfs.py, has this run's variables and the
# functions make_layers, share_host_files and run_command. A failure here ends init, and
# the host shows the console.
set -eu

# share VIEW PATH shows the host's PATH, read-only. VIEW is /host, a sysroot below it, or /open,
# where the directories in /layers hide the modes of the host's.
share() {
    if [ -d "$1$2" ]; then
        mkdir -p "/new$2"
    elif [ ! -e "/new$2" ]; then
        mkdir -p "/new${2%/*}"
        : >"/new$2"
    fi
    mount -o bind "$1$2" "/new$2"
}

assemble_root() {
    mkdir /dev/shm /dev/pts /host /layers /new /open /scratch
    for module in $modules; do
        insmod "/$module.ko"
    done
    mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=512000 host /host
    mount -t tmpfs -o mode=755 layers /layers
    mount -t tmpfs scratch /scratch
    mkdir /layers/tmp /scratch/upper /scratch/work
    chmod 1777 /scratch/upper
    make_layers
    mount -t overlay -o ro,lowerdir=/layers:/host host /open
    mount -t tmpfs -o mode=755 root /new

    cd /new
    mkdir data dev mnt proc run sys tmp
    mount -o move /dev dev
    mount -t proc proc proc
    mount -t sysfs sysfs sys
    mount -t devpts devpts dev/pts
    mount -t tmpfs shm dev/shm
    mount -t tmpfs -o mode=755 mnt mnt
    mount -t tmpfs -o mode=755 run run
    if [ -d sys/fs/bpf ]; then
        mount -t bpf bpf sys/fs/bpf
    fi
    mount -t cgroup2 cgroup2 sys/fs/cgroup
    mount -t fusectl fusectl sys/fs/fuse/connections
    if [ -d sys/kernel/tracing ]; then
        mount -t tracefs tracefs sys/kernel/tracing
    fi
    ln -s /proc/self/fd dev/fd
    ln -s fd/0 dev/stdin
    ln -s fd/1 dev/stdout
    ln -s fd/2 dev/stderr
    chmod 666 dev/fuse

    mount -t ext4 -o noatime,usrquota,grpquota,prjquota dev/vda data
    rmdir data/lost+found
    mkdir -p data/local/tmp
    chmod 1777 data/local/tmp

    mount -t overlay \
        -o lowerdir=/layers/tmp:/host/tmp,upperdir=/scratch/upper,workdir=/scratch/work tmp tmp
    share_host_files

    mkdir run/init
    cp /busybox /init /run.sh run/init
    exec switch_root /new /run/init/busybox sh /run/init/init serve
}

load_programs() {
    if ! output=$("$loader" "$bpf_object" 2>&1); then
        printf '%s\ndev: the BPF programs did not load\n' "$output" >&2
        exit 125
    fi
}

start_cpus() {
    for online in /sys/devices/system/cpu/cpu*/online; do
        if [ -e "$online" ]; then
            echo 1 >"$online"
        fi
    done
}

# Copies a pipe to a port. The command cannot have the port itself, which opens only once and so
# would break /dev/stdout.
relay() {
    mkfifo -m 666 "$1"
    cat "$1" >"$2" &
}

# The kernel logs how many leaks it finds, which fails the run.
scan_for_leaks() {
    mount -t debugfs debugfs /sys/kernel/debug
    echo 3 >/proc/sys/vm/drop_caches
    # An object counts once it is five seconds old and has stayed the same between two scans.
    sleep 6
    echo scan >"$kmemleak"
    echo scan >"$kmemleak"
    cat "$kmemleak" >/dev/console
}

serve() {
    cd /run/init
    echo 7 >/proc/sys/kernel/printk
    # The ports appear when the host has answered the driver.
    until stdout_port=$(ls /dev/vport*p1) && stderr_port=$(ls /dev/vport*p2); do
        sleep 0.01
    done 2>/dev/null
    relay stdout "$stdout_port"
    relay stderr "$stderr_port"

    mkdir /sys/fs/cgroup/command
    set +e
    (
        set -e
        echo 0 >/sys/fs/cgroup/command/cgroup.procs
        if [ -n "$loader" ]; then
            load_programs
        fi
        start_cpus
        run_command
    ) </dev/null >stdout 2>stderr
    status=$?
    set -e

    # What the command left running holds the pipes open. Ending it also takes the driver
    # through the loss of its daemons while the console is still watched.
    echo 1 >/sys/fs/cgroup/command/cgroup.kill
    wait
    if [ -n "$kmemleak" ]; then
        scan_for_leaks
    fi
    printf '%s%s\n' "$end_marker" "$status" >"$stdout_port"
    printf '%s%s\n' "$end_marker" "$status" >"$stderr_port"
    # The host stops QEMU once it has read everything. No timer: --count would skip ahead to it.
    read -r _ </dev/console
}

# shellcheck source=/dev/null
. "${0%/*}/run.sh"
if [ "${1-}" = serve ]; then
    serve
else
    # The shell starts its applets through /proc/self/exe.
    /busybox mkdir -p /dev /proc
    /busybox mount -t proc proc /proc
    mount -t devtmpfs dev /dev
    assemble_root
fi
