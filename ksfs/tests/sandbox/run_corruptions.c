// SPDX-License-Identifier: GPL-2.0
// run_corruptions DRIVER DEVICE FILE OTHER_DEVICE COUNT
//
// Fills two fresh volumes. For each seed it corrupts the first's metadata, reads and changes what
// it can, and prints how that went. The second stays mounted, and must go on working.

#define _GNU_SOURCE
#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/statfs.h>

#include "harness.h"

enum { kSector = 512, kContent = 0xa5, kMaxDepth = 3, kMaxEntries = 200 };

static char data[64 << 10];
static int errors, entries;
static uint64_t state;

// SplitMix64.
static uint64_t Random(uint64_t limit) {
    uint64_t z = state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (z ^ z >> 31) % limit;
}

static int Try(int result) {
    errors += result < 0;
    return result;
}

static void Append(const char* path, off_t gap, size_t size) {
    int fd = Try(open(path, O_WRONLY | O_CREAT | O_NONBLOCK, 0666));

    if (fd < 0) return;
    memset(data, kContent, size);
    Try(pwrite(fd, data, size, lseek(fd, 0, SEEK_END) + gap));
    close(fd);
}

static void Populate(const char* root, bool has_links) {
    char name[128];

    CHECK(!chdir(root) && !mkdir("a", 0777) && !mkdir("a/b", 0777) && !mkdir("many", 0777));
    for (int i = 0; i < 24; i++) {
        snprintf(name, sizeof(name), "many/%d has a näme of some length, to fill an index", i);
        Append(name, 0, i * i * 5);
    }
    // In turns, so that both are in pieces.
    for (int i = 0; i < 6; i++) {
        Append("a/one", 0, 5000);
        Append("a/b/two", 0, 9000);
    }
    Append("sparse", 300000, 100);
    Append("small", 0, 10);
    CHECK(!has_links || (!symlink("a/one", "link") && !link("small", "a/second")));
    CHECK(!errors && !chdir(".."));
}

// Bounded, since a corrupt tree need not be.
static void Walk(int parent, const char* name, int depth) {
    struct stat status;

    if (Try(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW))) return;
    if (S_ISLNK(status.st_mode)) Try(readlinkat(parent, name, data, sizeof(data)));
    if (!S_ISREG(status.st_mode) && !(S_ISDIR(status.st_mode) && depth <= kMaxDepth)) return;
    int fd = Try(openat(parent, name, O_RDONLY));
    if (fd < 0) return;
    if (S_ISREG(status.st_mode)) {
        Try(read(fd, data, sizeof(data)));
        if (status.st_size) Try(pread(fd, data, 1, status.st_size - 1));
        close(fd);
        return;
    }
    DIR* dir = fdopendir(fd);
    if (!dir) {
        Try(-1);
        close(fd);
        return;
    }
    for (struct dirent* entry; errno = 0, entries++ < kMaxEntries && (entry = readdir(dir));) {
        if (entry->d_name[0] != '.') Walk(fd, entry->d_name, depth + 1);
    }
    errors += errno != 0;
    closedir(dir);
}

static const char* Use(const char* device, const char* options) {
    struct statfs totals;

    if (mount(device, "card", "ksfs", MS_NOSYMFOLLOW, options)) return "refused";
    errors = entries = 0;
    Walk(AT_FDCWD, "card", 0);
    Append("card/a/one", 10000, 20000);
    Append("card/small", 0, 3000);
    Append("card/many/new", 0, 40000);
    Try(truncate("card/sparse", 1000));
    Try(mkdir("card/a/b/c", 0777));
    Try(rename("card/a/b", "card/many/b"));
    Try(rename("card/small", "card/many/b/two"));
    Try(unlink("card/many/7 has a näme of some length, to fill an index"));
    int root = Try(open("card", O_RDONLY));
    if (root >= 0) {
        Try(syncfs(root));
        close(root);
    }
    const char* outcome = statfs("card", &totals) ? "failed" : errors ? "errors" : "works";
    CHECK(!umount("card"));
    return outcome;
}

// The boot sector, NTFS's records, and what Populate() changed, but for the files' content.
static bool IsMetadata(const unsigned char* image, const unsigned char* fresh, size_t at) {
    if (at == 0 || !memcmp(image + at, "FILE", 4)) return true;
    return memcmp(image + at, fresh + at, kSector) && image[at] != kContent;
}

// Or the checksum would keep nearly every change of an exFAT entry from the parser.
static void MendEntrySets(unsigned char* bytes, size_t size, size_t sector) {
    for (size_t at = sector < kSector ? 0 : sector - kSector; at < sector + kSector; at += 32) {
        size_t length = 32 * (bytes[at + 1] + 1);
        uint16_t sum = 0;

        if (bytes[at] != 0x85 || at + length > size) continue;
        for (size_t i = 0; i < length; i++) {
            if (i != 2 && i != 3) sum = (sum << 15 | sum >> 1) + bytes[at + i];
        }
        memcpy(bytes + at + 2, &sum, sizeof(sum));
    }
}

static void Corrupt(const struct Disk* disk, size_t sector, bool is_exfat) {
    static const unsigned char kEdges[] = {0, 1, 0x7f, 0x80, 0xff};
    unsigned char* byte = disk->bytes + sector + Random(kSector - 8);

    // Near a byte that is in use.
    for (int tries = 0; tries < 50 && !*byte; tries++) {
        byte = disk->bytes + sector + Random(kSector - 8);
    }
    switch (Random(3)) {
        case 0:
            *byte ^= 1 << Random(8);
            break;
        case 1:
            byte[Random(8)] = Random(256);
            break;
        default: {
            int value = kEdges[Random(sizeof(kEdges))];
            memset(byte, value, 1 << Random(4));
        }
    }
    if (is_exfat) MendEntrySets(disk->bytes, disk->size, sector);
}

static unsigned char* Copy(const struct Disk* disk) {
    unsigned char* copy = malloc(disk->size);
    CHECK(copy);
    return memcpy(copy, disk->bytes, disk->size);
}

static void Restore(const struct Disk* disk, const unsigned char* image) {
    memcpy(disk->bytes, image, disk->size);
    DropCache(disk);
}

int main(int argc, char** argv) {
    CHECK(argc == 6 && !mkdir("card", 0777) && !mkdir("other", 0777));
    bool is_exfat = !strcmp(argv[1], "exfat");
    struct Disk disk = OpenDisk(argv[2], argv[3]);
    unsigned char* fresh = Copy(&disk);
    char options[64];

    snprintf(options, sizeof(options), "driver=%s,memory=32,budget=3", argv[1]);
    CHECK(!mount(argv[4], "other", "ksfs", 0, options));
    Populate("other", !is_exfat);
    CHECK(!mount(disk.device, "card", "ksfs", 0, options));
    Populate("card", !is_exfat);
    CHECK(!umount("card"));
    unsigned char* image = Copy(&disk);
    size_t *sectors = calloc(disk.size / kSector, sizeof(size_t)), count = 0;
    for (size_t at = 0; at < disk.size; at += kSector) {
        if (IsMetadata(image, fresh, at)) sectors[count++] = at;
    }

    for (int seed = 1; seed <= atoi(argv[5]); seed++) {
        state = seed;
        printf("%d", seed);
        fflush(stdout);
        Restore(&disk, image);
        for (int left = 1 << Random(4); left; left--) {
            Corrupt(&disk, sectors[Random(count)], is_exfat);
        }
        printf(" %s", Use(disk.device, options));
        PrintLog(" says: ");
        errors = 0;
        Append("other/new", 0, 5000);
        CHECK(!errors && !unlink("other/new"));
    }
    Restore(&disk, image);
    CHECK(!strcmp(Use(disk.device, options), "works"));
    CHECK(!umount("other") && !rmdir("other") && !rmdir("card"));
}
