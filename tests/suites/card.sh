# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh disable=SC2154
# card KIND TIER uses a removable volume, and prints lines of "KIND TIER WHAT: RESULT".

show() {
    what=$1
    shift
    result=$("$@" 2>&1) || result=${result##*: }
    echo "$kind $tier $what: $result"
}

card() {
    kind=$1
    tier=$2
    format "$kind"
    start "$tier"
    # The mv of coreutils refuses two names of one inode.
    as 10057 sh -ec "cd $own; echo assets >a.tmp; echo old >main.obb; mv a.tmp MAIN.OBB
        /run/init/busybox mv main.obb Main.obb; echo more >>main.OBB; touch -d @1600000000 Main.obb"
    show attributes as 10057 stat -c "%s %Y" "$own/MAIN.obb"
    show link as 10057 ln -s Main.obb "$own/link"

    # FAT gives a directory another inode number once it has left the cache.
    cd "$own" || return
    sync -f "$lower"
    mount -o remount "$lower"
    show held as 10057 ls
    cd /

    # FAT ignores trailing dots, and vfat also answers to short names.
    alias=$mount/Android./data./com.example.game.
    if [ "$kind" = vfat ]; then alias=$mount/ANDROID./DATA/COMEXA~1.GAM; fi
    show owner as 10057 head -n1 "$alias/main.obb"
    show stranger as 10058 head -n1 "$alias/main.obb"
    umount "$mount"

    # As vold starts it for a card.
    serve "$tier" -U 0
    view=/mnt/runtime/write/card
    show view stat -c "%u:%g %a" $view/Android/data/com.example.game/main.obb
    show refused as 10057 mkdir $view/DCIM
    umount /mnt/runtime/*/card
    eject

    mount -o loop,ro /data/image "$lower"
    show stored grep -r more "$lower"
    umount "$lower"
}
