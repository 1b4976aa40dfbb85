// SPDX-License-Identifier: GPL-2.0

// The mount's block device. Results are 0 or minus an errno.

#pragma once

#include <stdbool.h>
#include <stdint.h>

extern struct device {
    uint64_t size;
    bool read_only;
} device;

int device_read(void* data, uint32_t length, uint64_t offset);
int device_write(const void* data, uint32_t length, uint64_t offset);
int device_zero(uint64_t length, uint64_t offset);
int device_flush(void);
