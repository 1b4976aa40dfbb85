# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh disable=SC2034
# Functions for the guest: a source in $lower, a per-uid mount of it in $mount, and an app.

lower=/data/source
mount=/mnt/storage
own=$mount/Android/data/com.example.game
mkdir -p $lower $mount
echo com.example.game 10057 >/data/packages.list

# as UID COMMAND...
as() {
    uid=$1
    shift
    setpriv --reuid="$uid" --regid="$uid" --groups=9997 "$@"
}

# format KIND [SIZE] puts a new file system at $lower, with the options that Android uses.
format() {
    rm -f /data/image
    truncate -s "${2:-16M}" /data/image
    ids=uid=1023,gid=1023,fmask=7,dmask=7
    case $1 in
    vfat) mkfs.vfat /data/image && options=utf8,shortname=mixed,$ids ;;
    exfat) mkfs.exfat /data/image && options=$ids ;;
    f2fs) mkfs.f2fs -O casefold,extra_attr,project_quota,quota -C utf8 /data/image && options=noatime ;;
    esac >/dev/null
    mount -t "$1" -o "loop,$options" /data/image $lower
}

# Without SB_ENC_NO_COMPAT_FALLBACK_FL, ext4 itself reads all of a casefolded directory on each miss.
format_casefolded_without_scans() {
    mkfs.ext4 -q -b 4096 -N 65536 -O casefold,project,quota,^metadata_csum /data/image 256M >/dev/null
    # s_encoding_flags, which e2fsprogs 1.47.0 cannot set.
    printf '\002' | dd of=/data/image bs=1 seek=$((1024 + 0x27e)) conv=notrunc status=none
    mount -o loop /data/image $lower
    rmdir $lower/lost+found
    chattr +F $lower
}

# serve TIER OPTION...
serve() {
    accel=$1
    shift
    sdcardfs-ext -u 1023 -g 1023 --accel="$accel" --packages-list=/data/packages.list "$@" \
        $lower card
}

# start TIER mounts the source, with a directory of the app's in it.
start() {
    serve "$1" --mount=$mount --state-dir=/data/state
    as 10057 mkdir -p $own
}

# The daemon lets go of the source a moment after its last mount is gone.
eject() {
    until umount $lower 2>/dev/null; do sleep 0.05; done
}
