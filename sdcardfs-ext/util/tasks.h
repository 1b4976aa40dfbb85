// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>

#include "util/errno_or.h"

namespace android::sdcardfs {

// Runs `work` on a detached thread. Unlike std::thread, it returns an errno if there is no room for
// one.
ErrnoOr<void> StartThread(std::function<void()> work);

// An urgent thread runs before any ordinary one on its CPU (SCHED_FIFO). Call the first while still
// root. Where that is not allowed, the thread stays as it is.
void AllowUrgentThreads();
void MakeThreadUrgent();

// Runs `call`, which returns an errno, in a vfork() child and waits for it. Use this for any system
// call that waits for our own mount: SIGKILL does not end such a wait, so a serving process that
// was killed in it could never be replaced. Rely on the result only, not on changes to memory.
ErrnoOr<void> RunInChildProcess(const std::function<int()>& call);

}  // namespace android::sdcardfs
