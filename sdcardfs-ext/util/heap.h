// SPDX-License-Identifier: Apache-2.0

#pragma once

namespace android::sdcardfs {

// Lets ReturnFreeMemory() reach what any thread has freed. Call it before the first one starts.
void ConfigureHeap();

// Gives the heap's free pages back to the kernel.
void ReturnFreeMemory();

}  // namespace android::sdcardfs
