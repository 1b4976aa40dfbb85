// SPDX-License-Identifier: Apache-2.0

#include "daemon/supervisor.h"

#include <unistd.h>

#include <gtest/gtest.h>

namespace android::sdcardfs {
namespace {

// Bionic's crash handler and the sanitizers can end a process with a status instead of a signal.
[[noreturn]] void ExitTwiceWhileServing() {
    Supervisor supervisor;
    const auto server = [&supervisor]() -> Result<void> {
        supervisor.NoteServing();
        if (supervisor.restarts() == 2) supervisor.NoteStopping();
        _exit(10 + static_cast<int>(supervisor.restarts()));
    };
    _exit(supervisor.Run(server, true).value_or(1));
}

TEST(SupervisorDeathTest, ExitThatWasNotAnnouncedIsACrash) {
    EXPECT_EXIT(ExitTwiceWhileServing(), testing::ExitedWithCode(12), "");
}

}  // namespace
}  // namespace android::sdcardfs
