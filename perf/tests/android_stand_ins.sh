#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# The Android programs that the benchmark calls, for a guest that has only adbd. Each is a link to
# this file. "reboot" does what vold would, with the real daemon.
set -eu
game=com.example.game
volume=/mnt/sdcardfs_ext/0/emulated
cover=/storage/emulated/0/Games

stop_game() {
    if [ -s /run/game.pid ]; then kill "$(cat /run/game.pid)"; fi
    : >/run/game.pid
}

case ${0##*/}:${1-} in
getprop:sys.boot_completed) echo 1 ;;
getprop:*) cat "/run/$1" 2>/dev/null || echo ;;
setprop:*) echo "$2" >"/run/$1" ;;
pm:path) [ "$2" = $game ] && echo package:/data/app/base.apk ;;
cmd:package) printf 'priority=0\n%s/.Main%sAlias\n' $game \$ ;;
sm:list-volumes) echo 'emulated;0 mounted null' ;;
input:* | wm:*) ;;
am:force-stop) stop_game ;;
am:start)
    [ "$8" = "$game/.Main\$Alias" ]
    ns=$(obb-launch run --obb $cover/main.obb --uid 10057 | sed -n 's/^elapsed_ns *//p')
    /run/$game 1000 >/dev/null 2>&1 &
    echo $! >/run/game.pid
    printf 'Status: ok\nLaunchState: COLD\nTotalTime: %d\nComplete\n' $((ns / 1000000 + 1))
    ;;
reboot:)
    if [ ! -d $volume ]; then
        mkdir -p $volume $cover /data/media/0/Games
        obb-launch generate --obb /data/media/0/Games/main.obb --size 1 --assets 10
        chmod -R a+rX /data/media /storage
        echo "$game 10057" >/run/packages.list
        cp /bin/sleep /run/$game
        : >/run/boot_id
        mount --bind /run/boot_id /proc/sys/kernel/random/boot_id
    fi
    stop_game
    umount -q $cover $volume || true
    accel=$(getprop persist.sys.sdcardfs_ext.accel)
    if [ "$accel" = off ]; then
        mount --bind /data/media/0/Games $cover
    else
        sdcardfs-ext -u 1023 -g 1023 --mount=$volume --packages-list=/run/packages.list \
            --default-grant=read --accel="${accel:-auto}" /data/media/0 emulated
        mount --bind $volume/Games $cover
    fi
    cat /proc/sys/kernel/random/uuid >/run/boot_id
    ;;
*) exit 1 ;;
esac
