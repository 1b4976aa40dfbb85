// SPDX-License-Identifier: GPL-2.0
// run_races DIR ROUNDS
//
// Processes write, map, truncate, sync and read two files at once, so that blocks keep passing from
// one to the other. Each file is only ever given its own letter: any other byte but 0 is a leak.

#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "harness.h"

enum { kProcesses = 6, kSpan = 256 << 10, kChunk = 32 << 10, kAlignment = 4096 };

static char data[kChunk] __attribute__((aligned(kAlignment)));
static sigjmp_buf truncated;

static void OnBusError(int) {
    siglongjmp(truncated, 1);
}

static void Verify(int fd, char letter, off_t at) {
    ssize_t size = pread(fd, data, kChunk, at);

    CHECK(size >= 0);
    for (ssize_t i = 0; i < size; i++) {
        if (data[i] && data[i] != letter) errx(1, "%c has %#x at %zd", letter, data[i], at + i);
    }
}

static void Store(char* byte, char letter) {
    if (!sigsetjmp(truncated, 1)) *(volatile char*)byte = letter;
}

// Two spellings of a name, and an inode that goes while it is being written back.
static void Juggle(void) {
    int fd = open(random() % 2 ? "temporary" : "TEMPORARY", O_WRONLY | O_CREAT, 0666);

    memset(data, 't', kChunk);
    CHECK(fd >= 0 && write(fd, data, kChunk) == kChunk);
    CHECK(!sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    CHECK(!(random() % 2 ? unlink("Temporary") : rename("temporary", "renamed")) ||
          errno == ENOENT);
    close(fd);
}

static void Race(char letter, int rounds) {
    char name[] = {letter, '\0'};
    int fd = open(name, O_RDWR | O_CREAT, 0666), direct = open(name, O_RDONLY | O_DIRECT);
    char* mapped = mmap(NULL, kSpan, PROT_WRITE, MAP_SHARED, fd, 0);

    CHECK(direct >= 0 && mapped != MAP_FAILED);
    while (rounds--) {
        off_t at = random() % kSpan;
        ssize_t size = random() % kChunk + 1;

        switch (random() % 10) {
            case 0:
            case 1:
                CHECK(pwrite(fd, memset(data, letter, size), size, at) == size);
                break;
            case 2:
                Store(mapped + at, letter);
                break;
            case 3:
                CHECK(!ftruncate(fd, at % 4 ? at : at % 2000));
                break;
            case 4:
                CHECK(!(size % 2 ? fsync(fd) : sync_file_range(fd, at, 0, SYNC_FILE_RANGE_WRITE)));
                break;
            case 5:
                CHECK(!fallocate(fd, 0, at, size));
                break;
            case 6:
                Verify(direct, letter, at - at % kAlignment);
                break;
            case 7:
                Juggle();
                break;
            default:
                CHECK(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
                Verify(fd, letter, at);
        }
    }
}

int main(int argc, char** argv) {
    int status, passed = 0;

    CHECK(argc == 3 && !chdir(argv[1]));
    signal(SIGBUS, OnBusError);
    for (int number = 1; number <= kProcesses; number++) {
        if (fork()) continue;
        srandom(number);
        Race('a' + number % 2, atoi(argv[2]));
        return 0;
    }
    while (wait(&status) > 0) passed += status == 0;
    return passed != kProcesses;
}
