// SPDX-License-Identifier: Apache-2.0

#include "util/heap.h"

#include <malloc.h>

namespace android::sdcardfs {

void ConfigureHeap() {
#ifdef __GLIBC__
    // malloc_trim() frees the top of the main arena only, and each thread's can keep megabytes.
    mallopt(M_ARENA_MAX, 1);
#endif
}

void ReturnFreeMemory() {
#ifdef __BIONIC__
    mallopt(M_PURGE, 0);
#elif defined(__GLIBC__)
    malloc_trim(0);
#endif
}

}  // namespace android::sdcardfs
