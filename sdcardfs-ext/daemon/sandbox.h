// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "util/errno_or.h"

namespace android::sdcardfs {

// Limits every thread to the system calls that serving needs. Any other fails with ENOSYS and is
// logged by the kernel: killing the daemon over a C library's new habit would cost users their
// storage.
Result<void> EnterSandbox();

}  // namespace android::sdcardfs
