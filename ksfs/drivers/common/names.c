// SPDX-License-Identifier: GPL-2.0

#include "names.h"

#include <errno.h>
#include <stdbool.h>

enum { LEAD = 0xd800, TRAIL = 0xdc00, FIRST_PAIRED = 0x10000, LAST_CODE_POINT = 0x10ffff };

// The first code point that needs this many continuation bytes.
static const uint32_t first_with[] = {0, 0x80, 0x800, FIRST_PAIRED};

static bool is_surrogate(uint32_t unit, uint32_t kind) {
    return (unit & ~0x3ffu) == kind;
}

// Returns the next code point, or -1.
static int32_t decode(const uint8_t** text) {
    uint32_t point = *(*text)++;
    if (point < 0x80) return (int32_t)point;
    if (point < 0xc0 || point >= 0xf8) return -1;

    const int more = 1 + (point >= 0xe0) + (point >= 0xf0);
    point &= 0x3f >> more;
    for (int i = 0; i < more; i++) {
        if ((**text & 0xc0) != 0x80) return -1;
        point = point << 6 | (*(*text)++ & 0x3f);
    }
    return point < first_with[more] || point > LAST_CODE_POINT ? -1 : (int32_t)point;
}

int to_utf16(const char* text, uint16_t* units, uint32_t capacity) {
    uint32_t count = 0;
    for (const uint8_t* next = (const uint8_t*)text; *next;) {
        const int32_t point = decode(&next);
        if (point < 0) return -EILSEQ;
        if (is_surrogate(point, TRAIL) && count && is_surrogate(units[count - 1], LEAD)) {
            return -EILSEQ;
        }
        if (count + (point >= FIRST_PAIRED) >= capacity) return -ENAMETOOLONG;
        if (point >= FIRST_PAIRED) {
            units[count++] = LEAD + ((point - FIRST_PAIRED) >> 10);
            units[count++] = TRAIL + (point & 0x3ff);
        } else {
            units[count++] = point;
        }
    }
    return (int)count;
}

uint32_t to_utf8(const uint16_t* units, uint32_t count, char* text) {
    static const uint8_t marks[] = {0, 0xc0, 0xe0, 0xf0};
    uint32_t length = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if (is_surrogate(point, LEAD) && i + 1 < count && is_surrogate(units[i + 1], TRAIL)) {
            point = FIRST_PAIRED + ((point - LEAD) << 10) + (units[++i] - TRAIL);
        }
        int more = 0;
        while (more < 3 && point >= first_with[more + 1]) more++;
        text[length++] = (char)(marks[more] | point >> 6 * more);
        while (more--) text[length++] = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    return length;
}
