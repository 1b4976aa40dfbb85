// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>

#include "util/errno_or.h"

namespace android::sdcardfs {

// Runs `work` on a detached thread. Unlike std::thread, it survives there being no room for one.
ErrnoOr<void> StartThread(std::function<void()> work);

// Runs `call`, which returns an errno, in a process of its own, and waits for it. This is for
// whatever waits on our own mount: the kernel does not end such a wait for SIGKILL, so a serving
// process that was killed in it could never be replaced. Only its result is sure to come back.
ErrnoOr<void> RunInChildProcess(const std::function<int()>& call);

}  // namespace android::sdcardfs
