// SPDX-License-Identifier: GPL-2.0

#include "dirty_flag.h"

#include <errno.h>

#include "device.h"
#include "driver.h"
#include "log.h"
#include "nodes.h"

static bool marked;
static bool damaged;

static int write_flag(bool dirty) {
    const int error = driver_set_dirty(dirty);
    return error ? error : device_flush();
}

int dirty_flag_begin_change(void) {
    if (marked) return 0;
    if (device.read_only) return -EROFS;
    const int error = write_flag(true);
    marked = !error;
    return error;
}

void dirty_flag_keep(void) {
    if (marked && !damaged) log_line("a change failed, so the volume stays marked as dirty");
    damaged |= marked;
}

int dirty_flag_settle(void) {
    if (!marked) return 0;
    int error = driver_sync();
    if (error || damaged || nodes_have_orphans()) return error;
    error = device_flush();
    if (error) return error;
    marked = false;
    return write_flag(false);
}
