// SPDX-License-Identifier: GPL-2.0

// The system that libexfat sees: one file, which is the device, a log, UTC, and no user to ask.

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "device.h"
#include "exfat.h"
#include "log.h"

// libexfat reads the FAT and directories entry by entry. It reads a directory's cluster only after
// zeroing it or finding it in use, so this never gives out what the kernel has overwritten.
enum { SECTOR = 512 };
static uint8_t cached[SECTOR];
static off_t cached_at = -SECTOR;

static ssize_t result_of(int error, size_t size) {
    if (!error) return (ssize_t)size;
    errno = -error;
    return -1;
}

ssize_t pread(int, void* data, size_t size, off_t offset) {
    const size_t within = offset & (SECTOR - 1);
    if (size > SECTOR - within) return result_of(device_read(data, size, offset), size);
    const off_t sector = offset - within;
    if (cached_at != sector) {
        const int error = device_read(cached, SECTOR, sector);
        cached_at = error ? -SECTOR : sector;
        if (error) return result_of(error, 0);
    }
    memcpy(data, cached + within, size);
    return (ssize_t)size;
}

ssize_t pwrite(int, const void* data, size_t size, off_t offset) {
    if (offset < cached_at + SECTOR && cached_at < offset + (off_t)size) cached_at = -SECTOR;
    return result_of(device_write(data, size, offset), size);
}

int open(const char*, int, ...) {
    return STDERR_FILENO + 1;
}

int close(int) {
    return 0;
}

// Asked only whether the standard descriptors are open.
int fcntl(int, int, ...) {
    return 0;
}

int fstat(int, struct stat* status) {
    *status = (struct stat){.st_mode = S_IFBLK};
    return 0;
}

// Asked only for the size.
off_t(lseek)(int, off_t offset, int whence) {
    return whence == SEEK_END ? (off_t)device.size + offset : offset;
}

void __wrap_exfat_tzset(void) {}

// Repairs are left to fsck.exfat.
bool exfat_ask_to_fix(const struct exfat*) {
    return false;
}

bool exfat_fix_invalid_vbr_checksum(const struct exfat*, void*, uint32_t) {
    return false;
}

bool exfat_fix_invalid_node_checksum(const struct exfat*, struct exfat_node*) {
    return false;
}

bool exfat_fix_unknown_entry(struct exfat*, struct exfat_node*, const struct exfat_entry*, off_t) {
    return false;
}

void exfat_error(const char* format, ...) __attribute__((alias("exfat_warn")));

void exfat_warn(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line_v(format, arguments);
    va_end(arguments);
}

void exfat_bug(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_line_v(format, arguments);
    va_end(arguments);
    abort();
}
