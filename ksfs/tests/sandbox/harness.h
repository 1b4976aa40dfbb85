// SPDX-License-Identifier: GPL-2.0
// What the guest's two programs share. They are C, since the arm64 guest has no Python.
#pragma once

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK(condition) \
    if (!(condition)) err(1, "line %d: %s", __LINE__, #condition)

// A loop device, and the file behind it in memory.
struct Disk {
    const char* device;
    unsigned char* bytes;
    size_t size;
};

static inline struct Disk OpenDisk(const char* device, const char* file) {
    int fd = open(file, O_RDWR);
    CHECK(fd >= 0);
    struct Disk disk = {device, NULL, lseek(fd, 0, SEEK_END)};
    disk.bytes = mmap(NULL, disk.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(disk.bytes != MAP_FAILED);
    close(fd);
    return disk;
}

// After a change to its bytes.
static inline void DropCache(const struct Disk* disk) {
    int fd = open(disk->device, O_RDONLY);
    CHECK(fd >= 0 && ioctl(fd, BLKFLSBUF) == 0);
    close(fd);
}

// Ends the line with what kSFS has logged since the last call, but for `skipped`.
static inline void PrintLog(const char* skipped) {
    static int log = -1;
    char record[1024];
    ssize_t size;

    if (log < 0) log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
    CHECK(log >= 0);
    while ((size = read(log, record, sizeof(record) - 1)) > 0 || errno == EPIPE) {
        record[size > 0 ? size - 1 : 0] = '\0';
        const char* text = strstr(record, ";ksfs (");
        if (text && !(skipped && strstr(text, skipped))) printf(" [%s]", strstr(text, "): ") + 3);
    }
    printf("\n");
    fflush(stdout);
}
