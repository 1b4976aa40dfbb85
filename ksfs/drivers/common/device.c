// SPDX-License-Identifier: GPL-2.0

#include "device.h"

#include <errno.h>

#include "ksfs_abi.h"

struct device device;

int device_read(void* data, uint32_t length, uint64_t offset) {
    return ksfs_read(data, length, offset) ? -EIO : 0;
}

int device_write(const void* data, uint32_t length, uint64_t offset) {
    if (device.read_only) return -EROFS;
    return ksfs_write(data, length, offset) ? -EIO : 0;
}

int device_zero(uint64_t length, uint64_t offset) {
    static uint8_t zeros[16384];
    for (uint64_t done = 0; done < length; done += sizeof(zeros)) {
        const uint32_t part = length - done < sizeof(zeros) ? length - done : sizeof(zeros);
        const int error = device_write(zeros, part, offset + done);
        if (error) return error;
    }
    return 0;
}

int device_flush(void) {
    return ksfs_flush() ? -EIO : 0;
}
