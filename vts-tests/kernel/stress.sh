#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# For the guest: ./dev vm --kernel debug --timeout 2400 -- vts-tests/kernel/stress.sh SECONDS
#
# Three apps run stress-ng's file-system stressors at once, on two mounts of one lower tree, while
# root renames their directories' neighbours, drops the caches and audits.
set -eu

# Those that need no links, special files, xattrs or owners, which shared storage lacks.
stressors="aiol chdir copy-file dentry dir dirdeep dirmany fallocate fcntl filename flock fpunch
hdd inotify iomix lease locka lockf lockofd mmap msync readahead rename seek sendfile sync-file
touch utime"

case ${1-} in
'' | *[!0-9]*)
    echo "usage: $0 SECONDS [STRESSOR...]" >&2
    exit 2
    ;;
esac
if [ "${SDCARDFS_EXT_GUEST-}" != patched ]; then
    echo "$0: run this in the patched or the debug guest" >&2
    exit 2
fi
seconds=$1
shift
stressors=${*:-$stressors}
work=/data/stress
lower=$work/lower/0

mount_volume() {
    mkdir -p $lower/Android/data/app.one $lower/Shared/two $lower/Shared/three $lower/Moving/a \
        $work/state /mnt/storage /mnt/runtime
    chown -R 1023:1023 $work
    printf 'app.one 10001\napp.two 10002\napp.three 10003\n' >$work/packages.list
    set -- -u 1023 -g 1023 -m --accel=bpf --packages-list=$work/packages.list \
        --state-dir=$work/state
    sdcardfs-ext "$@" --default-grant=write --mount=/mnt/storage $work/lower apps
    sdcardfs-ext "$@" -w $work/lower views
}

# stress UID DIRECTORY goes round the stressors until the end, each app in its own order.
stress() {
    while :; do
        # shellcheck disable=SC2086
        for stressor in $(printf '%s\n' $stressors | shuf --random-source=$work/seed.$1); do
            if [ "$(date +%s)" -ge $end ]; then
                return
            fi
            if setpriv --reuid "$1" --regid "$1" --groups 9997 \
                stress-ng --temp-path "$2" --verify --timeout 10 "--$stressor" 1 \
                --copy-file-bytes 128M --fallocate-bytes 8M --hdd-bytes 8M --iomix-bytes 8M \
                --readahead-bytes 8M --seek-size 8M --sync-file-bytes 8M \
                --mmap-file --mmap-bytes 4M --msync-bytes 4M \
                --chdir-dirs 64 --dentries 256 --dir-dirs 256 --dirdeep-inodes 200 \
                >"$work/log.$1" 2>&1; then
                echo "ok $stressor as $1"
            else
                echo "FAILED $stressor as $1, status $?"
                head -n 20 "$work/log.$1"
            fi
        done
    done
}

disturb() {
    while [ "$(date +%s)" -lt $end ]; do
        # Any rename makes the kernel confirm every tag.
        mv $lower/Moving/a $lower/Moving/b
        mv /mnt/storage/0/Moving/B /mnt/storage/0/Moving/a
        # Other nodes for the files that the apps are changing, which may be gone at any point.
        find /mnt/storage/0/SHARED /mnt/runtime/read/views/0/Android -maxdepth 4 -ls \
            >/dev/null 2>&1 || :
        timeout 2 sdcardctl audit /mnt/storage >/dev/null || [ $? = 124 ]
        echo 2 >/proc/sys/vm/drop_caches
        sleep 3
    done
}

mount_volume
for uid in 10001 10002 10003; do
    echo "$uid" | sha512sum >"$work/seed.$uid"
done
end=$(($(date +%s) + seconds))
{
    stress 10001 /mnt/storage/0/Android/data/app.one &
    stress 10002 /mnt/storage/0/Shared/two &
    stress 10003 /mnt/runtime/write/views/0/Shared/three &
    disturb
    wait
    umount /mnt/storage /mnt/runtime/*/views
    echo finished
} | tee $work/results

echo "$(grep -c ^ok $work/results) runs passed"
grep -q ^finished $work/results && grep -q ^ok $work/results && ! grep ^FAILED $work/results
