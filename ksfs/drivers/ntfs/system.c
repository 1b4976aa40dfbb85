// SPDX-License-Identifier: GPL-2.0

// The system that libntfs-3g sees: the device and a log.

#include <stdio.h>

#include "device.h"
#include "library.h"
#include "log.h"

static s64 transferred(int error, s64 count) {
    if (!error) return count;
    errno = -error;
    return -1;
}

static int open_device(struct ntfs_device* self, int) {
    if (device.read_only) NDevSetReadOnly(self);
    NDevSetOpen(self);
    return 0;
}

// The kernel closes the device, and dirty_flag.c says when to flush it.
static int leave_device(struct ntfs_device*) {
    return 0;
}

// Used only to see whether the last sector exists.
static s64 seek_device(struct ntfs_device*, s64 offset, int) {
    return transferred((uint64_t)offset < device.size ? 0 : -EINVAL, offset);
}

static s64 read_device(struct ntfs_device*, void* data, s64 count, s64 offset) {
    return transferred(count > INT32_MAX ? -EIO : device_read(data, count, offset), count);
}

static s64 write_device(struct ntfs_device*, const void* data, s64 count, s64 offset) {
    return transferred(count > INT32_MAX ? -EIO : device_write(data, count, offset), count);
}

struct ntfs_device_operations device_operations = {
        .open = open_device,
        .close = leave_device,
        .sync = leave_device,
        .seek = seek_device,
        .pread = read_device,
        .pwrite = write_device,
};

int ntfs_log_redirect(const char*, const char*, int, u32 level, void*, const char* format, ...) {
    const u32 shown = NTFS_LOG_LEVEL_ERROR | NTFS_LOG_LEVEL_PERROR | NTFS_LOG_LEVEL_CRITICAL;
    // The caller hears of a full volume.
    if (!(level & shown) || (level == NTFS_LOG_LEVEL_PERROR && errno == ENOSPC)) return 0;
    const int error = errno;
    va_list arguments;
    va_start(arguments, format);
    log_line_v(format, arguments);
    va_end(arguments);
    errno = error;
    return 0;
}
