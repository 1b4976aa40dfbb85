// SPDX-License-Identifier: Apache-2.0

// Losing the programs, the server or the mount.

#include <sys/mount.h>
#include <unistd.h>

#include <cstring>

#include <sdcard_policy.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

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
