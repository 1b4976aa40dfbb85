#!/bin/sh
# SPDX-License-Identifier: Apache-2.0
# Copies files/ to a prefix, or removes it from there.
set -eu

usage="usage: $0 [--uninstall] [--prefix=DIR]    (default: /usr/local)"

die() {
    echo "install.sh: $1" >&2
    exit 1
}

prefix=/usr/local
uninstall=false
for argument; do
    case $argument in
    --prefix=/*) prefix=${argument#*=} ;;
    --prefix=*) die "the prefix must be an absolute path" ;;
    --uninstall) uninstall=true ;;
    --help) echo "$usage" && exit ;;
    *) die "$usage" ;;
    esac
done

cd "$(dirname "$0")/files"
if $uninstall; then
    for program in bin/*; do
        rm -f "$prefix/$program"
    done
    rm -rf "$prefix/lib/sdcardfs-ext" "$prefix/share/doc/sdcardfs-ext"
    exit
fi

bin/sdcardfs-ext --help >/dev/null ||
    die "the programs need Linux on x86-64, with glibc 2.36 and libstdc++ 12 or later"

umask 022
# install(1) removes the old file first, so a running daemon keeps its program and libraries.
find . -type f | while read -r file; do
    mode=644
    [ ! -x "$file" ] || mode=755
    install -D -m "$mode" "$file" "$prefix/$file"
done
echo "installed in $prefix"
