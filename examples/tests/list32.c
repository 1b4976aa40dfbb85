// SPDX-License-Identifier: Apache-2.0

// A 32-bit x86 program with no C library. It prints the names in its working directory, a few at a
// time, and seeks back to where it was between them. It exits with 2 if a position does not fit.

enum { kExit = 1, kWrite = 4, kOpen = 5, kLseek = 19, kGetdents64 = 220 };

struct Entry {
    unsigned long long ino;
    long long position;
    unsigned short size;
    unsigned char type;
    char name[];
};

static long Call(long number, long first, long second, long third) {
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
    return number;
}

static int List(void) {
    static _Alignas(8) char buffer[512];
    const long fd = Call(kOpen, (long)".", 0, 0);
    long length = 0;
    while ((length = Call(kGetdents64, fd, (long)buffer, sizeof(buffer))) > 0) {
        long position = 0;
        for (long at = 0; at < length;) {
            struct Entry* entry = (struct Entry*)&buffer[at];
            position = (long)entry->position;
            if (position != entry->position || position < 0) return 2;

            long size = 0;
            while (entry->name[size] != '\0') size++;
            entry->name[size] = '\n';
            Call(kWrite, 1, (long)entry->name, size + 1);
            at += entry->size;
        }
        if (Call(kLseek, fd, 0, 0) != 0 || Call(kLseek, fd, position, 0) != position) return 3;
    }
    return length < 0;
}

void _start(void) {
    Call(kExit, List(), 0, 0);
}
