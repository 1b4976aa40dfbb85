// SPDX-License-Identifier: Apache-2.0

// Losing the programs, the server or the mount.

#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include <android-base/file.h>
#include <sdcard_policy.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

// Runs `action` in another process, which is then killed. False if `action` returned that.
bool InKilledProcess(const std::function<bool()>& action) {
    const pid_t pid = fork();
    if (pid == 0) {
        if (action()) kill(getpid(), SIGKILL);
        _exit(1);
    }
    int status = 0;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && WIFSIGNALED(status);
}

class LifetimeTest : public KernelTest {
  protected:
    // Runs `cut` while Alice and Bob walk and open and the backing tree changes. Bob must never get
    // in, and Alice always until `cut` starts and never once it has returned.
    void CutUnderLoad(const std::function<void()>& cut, int error_afterwards) {
        enum Phase { kBefore, kDuring, kAfter };
        std::atomic<Phase> phase = kBefore;
        std::atomic<int> rounds = 0;

        const auto work = [&](uid_t uid) {
            for (Phase began = kBefore; began != kAfter; rounds++) {
                began = phase;
                const int error = TryOpen("alice/file");
                if (began == kAfter) {
                    EXPECT_EQ(error, error_afterwards);
                } else if (uid == kBob) {
                    EXPECT_NE(error, 0);
                } else if (phase == kBefore) {
                    EXPECT_EQ(error, 0);
                }
                // A cold walk, and a question, to be caught in.
                Stat("dir/moving");
                Stat("askgate/file");
            }
            return 0;
        };
        std::vector<std::thread> threads;
        for (const uid_t uid : {kAlice, kAlice, kBob}) {
            threads.emplace_back([&, uid] { As(uid, [&] { return work(uid); }); });
        }
        threads.emplace_back([&] {
            while (phase != kAfter) {
                RenameLower("dir/file", "dir/moving");
                std::this_thread::yield();
                RenameLower("dir/moving", "dir/file");
            }
        });

        EXPECT_TRUE(Eventually([&] { return rounds > 60; }));
        phase = kDuring;
        cut();
        phase = kAfter;
        for (std::thread& thread : threads) thread.join();
    }
};

TEST_F(LifetimeTest, DetachingUnderLoadFailsClosed) {
    MountGated();
    CutUnderLoad([&] { gated_link_.reset(); }, EACCES);
}

TEST_F(LifetimeTest, AbortingUnderLoadFailsClosed) {
    MountGated();
    CutUnderLoad([&] { server_->Exit(); }, ENOTCONN);
}

TEST_F(LifetimeTest, DetachingIsForGoodButSparesOpenFiles) {
    MountGated();
    const unique_fd file = Open("file");
    EXPECT_EQ(binding_->Stats()->flags, 0U);

    gated_link_.reset();
    gated_link_ = programs().Register("gated");
    ASSERT_GE(gated_link_, 0);
    EXPECT_EQ(Stat("file"), EACCES);
    EXPECT_EQ(Stat("cold"), EACCES);
    EXPECT_EQ(TryOpen("."), EACCES);
    EXPECT_EQ(binding_->Stats()->flags, EXTFUSE_STATS_DETACHED);
    EXPECT_EQ(ErrnoOf(binding_->Control({})), ENOLINK);

    char byte = 0;
    EXPECT_EQ(read(file, &byte, 1), 1);
}

TEST_F(LifetimeTest, WithoutAGateDetachingLeavesEverythingToTheServer) {
    MountHooked();
    Override(&script().request, FUSE_OPEN, -EDOM);
    ASSERT_EQ(TryOpen("file"), EDOM);
    hook_link_.reset();
    EXPECT_EQ(Read("file"), kContents);
}

TEST_F(LifetimeTest, AbortingEndsAnUnansweredQuestion) {
    MountGated();
    server_->SetAnswer({0, "", true});
    std::thread caller([&] { EXPECT_EQ(StatAs(kBob, "askgate/file"), ECONNABORTED); });
    EXPECT_TRUE(Eventually([&] { return !server_->TakeQuestions().empty(); }));
    server_->Exit();
    caller.join();
}

TEST_F(LifetimeTest, AnotherProcessTakesOverFromAKilledServer) {
    const int device = server_->device();
    server_->AnswerInit();
    ASSERT_TRUE(InKilledProcess([&] {
        return Binding::Bind(device, {.programs = TEST_GATED_OPS, .root_fd = server_->source()})
                .ok();
    }));
    server_->Mount();
    const unique_fd held = Open("alice/file");
    ASSERT_EQ(ErrnoOf(flock(held, LOCK_EX)), 0);
    ASSERT_EQ(Stat("askgate/file"), 0);

    // It dies with an audit descriptor, a lookup and a question.
    server_->Pause();
    std::thread lookup([&] { EXPECT_EQ(Read("dir/file"), kContents); });
    std::thread question([&] { EXPECT_EQ(StatAs(kBob, "askgate/file"), EDOM); });
    EXPECT_TRUE(InKilledProcess([&] {
        char request[FUSE_MIN_READ_BUFFER];
        pollfd readable = {device, POLLIN, 0};
        for (int i = 0; i < 2; i++) {
            if (poll(&readable, 1, 60'000) != 1 || read(device, request, sizeof(request)) < 0) {
                return false;
            }
        }
        const extfuse_audit audit = {EXTFUSE_AUDIT_ANY_UID, 0};
        return ioctl(device, EXTFUSE_IOC_AUDIT, &audit) >= 0;
    }));

    // With no server at all.
    EXPECT_EQ(Read("alice/file"), kContents);
    EXPECT_EQ(StatAs(kBob, "alice/file"), EACCES);
    EXPECT_EQ(ErrnoOf(flock(Open("alice/file"), LOCK_SH | LOCK_NB)), EWOULDBLOCK);

    server_->SetAnswer({EDOM, ""});
    server_->Resume();
    lookup.join();
    question.join();
    const extfuse_open open = {server_->NodeOf("alice/file"), O_RDONLY, 0};
    EXPECT_GE(unique_fd(ioctl(device, EXTFUSE_IOC_OPEN, &open)), 0);
    EXPECT_EQ(script().release_turns, 0U);
}

TEST_F(LifetimeTest, EvictionFreesTheBackingAndCostsOnlyALookup) {
    MountGated();
    ASSERT_EQ(Stat("alice/file"), 0);
    const uint64_t node = server_->NodeOf("alice/file");
    ASSERT_EQ(ErrnoOf(binding_->Open(node, O_PATH)), 0);

    // The first pass may only take away an entry's second chance.
    EXPECT_TRUE(Eventually([&] {
        return base::WriteStringToFile("2", "/proc/sys/vm/drop_caches") &&
               ErrnoOf(binding_->Open(node, O_PATH)) == ESTALE;
    }));
    EXPECT_EQ(StatAs(kBob, "alice/file"), EACCES);
    EXPECT_EQ(StatAs(kAlice, "alice/file"), 0);
}

TEST_F(LifetimeTest, UnmountingLetsGoOfTheLowerFileSystem) {
    const std::string inner = Lower("dir");
    ASSERT_EQ(ErrnoOf(mount("inner", inner.c_str(), "tmpfs", 0, nullptr)), 0);
    ASSERT_EQ(ErrnoOf(mkdir(Lower("dir/sub").c_str(), 0700)), 0);
    WriteLower("dir/sub/file");
    server_.emplace(inner);
    MountGated();
    ASSERT_EQ(Read("sub/file"), kContents);
    ASSERT_EQ(List("sub").size(), 1U);

    // The server keeps the device open, but no longer the directory.
    const unique_fd elsewhere(open("/", O_PATH | O_CLOEXEC));
    ASSERT_GE(dup3(elsewhere, server_->source(), O_CLOEXEC), 0);
    EXPECT_EQ(ErrnoOf(umount(inner.c_str())), EBUSY);
    server_->Unmount();
    EXPECT_EQ(ErrnoOf(umount(inner.c_str())), 0);
}

TEST_F(LifetimeTest, ReleaseRunsUntilTheMapIsEmpty) {
    MountHooked();
    for (const char* path : {"file", "dir", "dir/file"}) ASSERT_EQ(Stat(path), 0);
    ASSERT_EQ(programs().CountEntries("attributes"), 3U);

    server_->Unmount();
    EXPECT_EQ(script().release_turns, 0U) << "the server can still send control messages";
    server_->Exit();
    EXPECT_EQ(script().release_turns, TEST_MAX_NODES);
    EXPECT_EQ(programs().CountEntries("attributes"), 0U);
}

TEST_F(LifetimeTest, ProductsProgramsFreeAMountsFacts) {
    Programs product("sdcardfsExt");
    strcpy(product.ops("ops").name, "test_product");
    ASSERT_EQ(product.Load(), 0);
    const unique_fd link = product.Register("ops");
    MountWith({.programs = "test_product", .root_fd = server_->source()});

    // More than one turn of the callback frees, and some of them withdrawn.
    constexpr uint32_t kFacts = 100;
    for (uint32_t i = 0; i < kFacts + kFacts / 2; i++) {
        sdcard_update update = {};
        update.fact.table = SDCARD_UID_GRANTS;
        update.fact.uid = kAlice + i % kFacts;
        update.value = i < kFacts ? SDCARD_GRANT_READ : SDCARD_GRANT_UNSET;
        ASSERT_EQ(ErrnoOf(binding_->Control(std::as_bytes(std::span(&update, 1)))), 0);
    }
    ASSERT_GE(product.CountEntries("facts"), kFacts / 2);
    server_.reset();
    EXPECT_EQ(product.CountEntries("facts"), 0U);
}

}  // namespace
}  // namespace android::extfuse
