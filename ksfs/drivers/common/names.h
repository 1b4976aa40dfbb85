// SPDX-License-Identifier: GPL-2.0

// Between Linux's UTF-8 and the UTF-16 of both file systems. Windows allows unpaired surrogates,
// so those convert too, as three bytes. Each string has exactly one form in the other encoding.

#pragma once

#include <stdint.h>

enum { NAME_MAX_UNITS = 255, UTF8_BYTES_PER_UNIT = 3 };

struct name {
    uint32_t length;
    uint16_t units[NAME_MAX_UNITS + 1];
};

// Returns the number of units, -EILSEQ or -ENAMETOOLONG.
int to_utf16(const char* text, uint16_t* units, uint32_t capacity);
// Returns the number of bytes, for which `text` must have room, and adds no NUL.
uint32_t to_utf8(const uint16_t* units, uint32_t count, char* text);
