// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "util/errno_or.h"

namespace android::sdcardfs {

// Installs a seccomp filter on every thread. A system call that serving does not need fails with
// ENOSYS and is logged by the kernel. It does not kill: a C library that starts to use a new call
// would then take users' storage away.
Result<void> EnterSandbox();

// The same for the prober, which can neither mount nor start a process.
Result<void> EnterProberSandbox();

}  // namespace android::sdcardfs
