// SPDX-License-Identifier: Apache-2.0

// What a serving process leaves to the next.

#include "state/journal.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <gtest/gtest.h>

#include "state/checkpoint.h"
#include "state/fd_registry.h"
#include "state/request.h"
#include "testing/scratch.h"

namespace android::sdcardfs {
namespace {

void InKilledProcess(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child == 0) {
        work();
        raise(SIGKILL);
    }
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_TRUE(WIFSIGNALED(status));
}

class JournalTest : public testing::Test {
  protected:
    void Change(uint64_t unique, const std::function<ErrnoOr<uint64_t>()>& change) {
        Request request = {.unique = unique};
        Intent intent;
        intent.ino = unique;
        std::ignore = journal_.Apply(request, intent, change);
    }
    uint64_t Resend(uint64_t unique) {
        Request request = {.unique = unique, .resent = true};
        const uint64_t progress = journal_.Progress(request);
        journal_.Finish(request);
        return progress;
    }

    Journal journal_;
};

TEST_F(JournalTest, OnlyAChangeThatWasCutOffIsExamined) {
    InKilledProcess([&] { Change(2, [] { return 1; }); });
    InKilledProcess([&] { Change(4, [] { return Fail(ENOSPC); }); });
    InKilledProcess([&] { Change(6, [] { return raise(SIGKILL); }); });

    std::vector<uint64_t> examined;
    for (int restart = 0; restart < 2; restart++) {
        journal_.Recover([&](const Intent& intent) {
            examined.push_back(intent.ino);
            return 100;
        });
    }
    EXPECT_EQ(examined, std::vector<uint64_t>{6});
    EXPECT_EQ(Resend(2), 1U);
    EXPECT_EQ(Resend(4), 0U);
    EXPECT_EQ(Resend(6), 100U);
    EXPECT_EQ(Resend(8), 0U);
    EXPECT_EQ(Resend(2), 0U);
}

TEST_F(JournalTest, TheOldestLeftoversMakeRoom) {
    for (uint64_t unique = 1; unique <= 520; unique++) {
        InKilledProcess([&] { Change(unique, [] { return 1; }); });
    }
    EXPECT_EQ(Resend(8), 0U);
    EXPECT_EQ(Resend(9), 1U);
    EXPECT_EQ(Resend(520), 1U);
}

TEST(FdRegistryTest, EachUidGetsHalfOfWhatIsLeft) {
    FdRegistry registry(64);
    std::vector<FdRegistry::Held> held;
    const auto take_all = [&](uid_t uid) {
        const size_t before = held.size();
        while (registry.Admit(uid).ok()) {
            held.push_back(*registry.Hold(FdRegistry::kOpenFile,
                                          unique_fd(open("/", O_PATH | O_CLOEXEC)), {.uid = uid}));
        }
        return held.size() - before;
    };
    EXPECT_EQ(take_all(10001), 24U);
    EXPECT_EQ(take_all(10002), 12U);
    EXPECT_EQ(CodeOf(registry.Admit(10001)), EMFILE);
    EXPECT_EQ(registry.Descriptors().size(), 36U);

    for (const FdRegistry::Held& each : std::exchange(held, {})) registry.Drop(each);
    EXPECT_TRUE(registry.Descriptors().empty());
    EXPECT_EQ(take_all(10002), 24U);
}

TEST(CheckpointTest, GivesWhatAnotherProcessSavedLast) {
    Checkpoint<100'000> checkpoint;
    EXPECT_FALSE(checkpoint.Load());
    for (const std::string& text : {std::string(100'000, 'a'), std::string(), std::string("b")}) {
        InKilledProcess([&] { checkpoint.Save(text); });
        EXPECT_EQ(checkpoint.Load(), text);
    }
}

}  // namespace
}  // namespace android::sdcardfs
