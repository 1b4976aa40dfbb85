// SPDX-License-Identifier: GPL-2.0

#include "listing.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"

struct listing {
    uint64_t directory;  // 0 if unused.
    struct fuse_dirent** entries;
    uint32_t count;
    uint32_t capacity;
};

// The most recently used first. A reader whose copy was dropped gets a newer one, and goes on from
// its cookie. No copy is older than its readers' first request, which is all that POSIX asks.
enum { COPIES = 8 };
static struct listing copies[COPIES];

static void clear(struct listing* listing) {
    for (uint32_t i = 0; i < listing->count; i++) free(listing->entries[i]);
    free(listing->entries);
    *listing = (struct listing){};
}

int listing_add(struct listing* listing, struct listed entry, const uint16_t* name,
                uint32_t units) {
    char text[NAME_MAX_UNITS * UTF8_BYTES_PER_UNIT];
    if (units > NAME_MAX_UNITS) return -EIO;
    const uint32_t length = to_utf8(name, units, text);
    if (!length || memchr(text, '/', length) || memchr(text, '\0', length)) return 0;

    if (listing->count == listing->capacity) {
        const uint32_t capacity = listing->capacity * 2 + 32;
        struct fuse_dirent** entries = reallocarray(listing->entries, capacity, sizeof(*entries));
        if (!entries) return -ENOMEM;
        listing->entries = entries;
        listing->capacity = capacity;
    }
    struct fuse_dirent* dirent = calloc(1, FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + length));
    if (!dirent) return -ENOMEM;
    dirent->ino = entry.id;
    dirent->off = entry.cookie;
    dirent->namelen = length;
    dirent->type = entry.type >> 12;
    memcpy(dirent->name, text, length);
    listing->entries[listing->count++] = dirent;
    return 0;
}

static int by_cookie(const void* left, const void* right) {
    const uint64_t a = (*(struct fuse_dirent* const*)left)->off;
    const uint64_t b = (*(struct fuse_dirent* const*)right)->off;
    return (a > b) - (a < b);
}

static int fill(struct listing* listing, uint64_t directory) {
    clear(listing);
    const int error = driver_list(directory, listing);
    if (error) {
        clear(listing);
        return error;
    }
    listing->directory = directory;
    struct fuse_dirent** entries = listing->entries;
    qsort(entries, listing->count, sizeof(*entries), by_cookie);
    for (uint32_t i = 1; i < listing->count; i++) {
        if (entries[i]->off <= entries[i - 1]->off) entries[i]->off = entries[i - 1]->off + 1;
    }
    return 0;
}

// Moves the directory's copy to the front, or else the oldest.
static struct listing* promote(uint64_t directory) {
    uint32_t at = 0;
    while (at < COPIES - 1 && copies[at].directory != directory) at++;
    const struct listing found = copies[at];
    memmove(copies + 1, copies, at * sizeof(*copies));
    copies[0] = found;
    return copies;
}

static uint32_t first_after(const struct listing* listing, uint64_t cookie) {
    uint32_t low = 0;
    for (uint32_t high = listing->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (listing->entries[middle]->off <= cookie) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

int listing_read(uint64_t directory, uint64_t cookie, uint8_t* reply, uint32_t* length) {
    struct listing* listing = promote(directory);
    if (!cookie || listing->directory != directory) {
        const int error = fill(listing, directory);
        if (error) return error;
    }
    uint32_t used = 0;
    for (uint32_t i = first_after(listing, cookie); i < listing->count; i++) {
        const uint32_t size = FUSE_DIRENT_SIZE(listing->entries[i]);
        // An empty reply would mean the end.
        if (size > *length) return -EINVAL;
        if (size > *length - used) break;
        memcpy(reply + used, listing->entries[i], size);
        used += size;
    }
    *length = used;
    return 0;
}
