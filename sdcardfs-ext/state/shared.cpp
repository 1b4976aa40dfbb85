// SPDX-License-Identifier: Apache-2.0

#include "state/shared.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include <android-base/logging.h>

namespace android::sdcardfs {

void* MapShared(size_t size) {
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) PLOG(FATAL) << "cannot reserve " << size << " bytes of address space";
    return memory;
}

void UnmapShared(void* memory, size_t size) {
    munmap(memory, size);
}

void DiscardShared(void* begin, void* end) {
    const auto page = static_cast<uintptr_t>(getpagesize());
    char* const first = static_cast<char*>(begin) + -reinterpret_cast<uintptr_t>(begin) % page;
    char* const last = static_cast<char*>(end) - reinterpret_cast<uintptr_t>(end) % page;
    if (first < last) madvise(first, last - first, MADV_REMOVE);
}

}  // namespace android::sdcardfs
