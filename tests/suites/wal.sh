# SPDX-License-Identifier: Apache-2.0
# shellcheck shell=sh
# wal FIRST SECOND COUNT: two processes open one SQLite database by these paths, and each commits
# COUNT transactions that depend on the last. Prints what the database then holds.

# writer PATH NUMBER COUNT
writer() {
    {
        echo '.timeout 600000'
        echo 'PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 50;'
        # Neither goes on before the other has the database open.
        echo ".shell touch /dev/shm/ready$2; until [ -e /dev/shm/ready$((3 - $2)) ]; do sleep 0.01; done"
        yes "INSERT INTO log SELECT count(*), $2, randomblob(3000) FROM log;" | head -n "$3"
    } | as 10057 sqlite3 -bail "$1" >/dev/null
}

wal() {
    rm -f /dev/shm/ready?
    as 10057 sqlite3 "$1" 'PRAGMA journal_mode = WAL' \
        'CREATE TABLE log (step INTEGER PRIMARY KEY, writer, filler)'
    writer "$1" 1 "$3" &
    writer "$2" 2 "$3"
    wait $!
    as 10057 sqlite3 "$1" 'PRAGMA integrity_check' \
        'SELECT count(*), max(step) + 1, sum(writer) FROM log'
}
