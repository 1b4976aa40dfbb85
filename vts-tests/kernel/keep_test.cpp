// SPDX-License-Identifier: Apache-2.0

// Verdicts that the kernel keeps. A test changes the script with no control message, and so sees
// whether the programs are run.

#include <sched.h>
#include <unistd.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

class KeepTest : public KernelTest {
  protected:
    void SetUp() override {
        // Each CPU keeps its own.
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        ASSERT_EQ(ErrnoOf(sched_getaffinity(0, sizeof(cpus_), &cpus_)), 0);
        ASSERT_EQ(ErrnoOf(sched_setaffinity(0, sizeof(one), &one)), 0);

        ASSERT_NO_FATAL_FAILURE(KernelTest::SetUp());
        MountGated();
        Override(&script().control, 0, EXTFUSE_DONE);
        Override(&script().gate, FUSE_LOOKUP, EXTFUSE_DONE | EXTFUSE_KEEP);
    }

    void TearDown() override {
        KernelTest::TearDown();
        sched_setaffinity(0, sizeof(cpus_), &cpus_);
    }

    // Has Alice's lookup of a cached name allowed, and makes the gate refuse from then on.
    void AllowThenRefuse(const std::string& path = "file") {
        ASSERT_EQ(Stat(path), 0);
        ASSERT_EQ(StatAs(kAlice, path), 0);
        Override(&script().gate, FUSE_LOOKUP, -EPERM);
    }

    cpu_set_t cpus_;
};

TEST_F(KeepTest, VerdictLastsUntilAControlMessage) {
    AllowThenRefuse();
    EXPECT_EQ(StatAs(kAlice, "file"), 0);
    ASSERT_EQ(ErrnoOf(binding_->Control({})), 0);
    EXPECT_EQ(StatAs(kAlice, "file"), EPERM);
}

TEST_F(KeepTest, VerdictIsForOneCallerAndOneTag) {
    ASSERT_EQ(Stat("alice"), 0);
    AllowThenRefuse();
    EXPECT_EQ(StatAs(kBob, "file"), EPERM);
    EXPECT_EQ(StatAs(kAlice, "alice"), EPERM);
}

TEST_F(KeepTest, VerdictWithoutTheFlagIsNotKept) {
    Override(&script().gate, FUSE_LOOKUP, EXTFUSE_DONE);
    AllowThenRefuse();
    EXPECT_EQ(StatAs(kAlice, "file"), EPERM);
}

TEST_F(KeepTest, VerdictOnTheNameIsNotKept) {
    script().gate.reads_name = 1;
    AllowThenRefuse();
    EXPECT_EQ(StatAs(kAlice, "file"), EPERM);
}

TEST_F(KeepTest, VerdictOnAGroupIsNotKept) {
    script().gate.asks_group = 1;
    AllowThenRefuse();
    EXPECT_EQ(StatAs(kAlice, "file"), EPERM);
}

TEST_F(KeepTest, ServersVerdictIsNotKept) {
    Override(&script().gate, FUSE_LOOKUP, EXTFUSE_SERVER | EXTFUSE_KEEP);
    AllowThenRefuse();
    EXPECT_EQ(StatAs(kAlice, "file"), EPERM);
}

TEST_F(KeepTest, AuditRunsTheGate) {
    AllowThenRefuse();
    const auto audit = binding_->Audit(kAlice);
    ASSERT_EQ(ErrnoOf(audit), 0);
    EXPECT_EQ(StatAs(kAlice, "file"), EPERM);
}

TEST_F(KeepTest, UnregisteringEndsVerdicts) {
    AllowThenRefuse();
    gated_link_.reset();
    ASSERT_TRUE(Eventually([&] { return binding_->Stats()->flags == EXTFUSE_STATS_DETACHED; }));
    EXPECT_TRUE(Eventually([&] { return StatAs(kAlice, "file") == EACCES; }));
}

TEST_F(KeepTest, AbortEndsVerdicts) {
    AllowThenRefuse();
    server_->Exit();
    EXPECT_EQ(As(kAlice, [&] { return TryOpen("file", O_PATH); }), ENOTCONN);
}

TEST_F(KeepTest, OfferIsKeptUnlessItHasAResult) {
    const extfuse_attr attr = {
            .valid = EXTFUSE_ATTR_UID, .uid = kBob, .gid = 0, .mode = 0, .nlink = 0};
    Override(&script().offer, FUSE_GETATTR, EXTFUSE_BACKING | EXTFUSE_KEEP, BytesOf(attr));
    for (int i = 0; i < 2; i++) {
        struct stat st = {};
        ASSERT_EQ(Stat("file", &st), 0);
        EXPECT_EQ(st.st_uid, kBob);
    }

    Override(&script().offer, FUSE_GETATTR, EXTFUSE_BACKING | EXTFUSE_KEEP);
    ASSERT_EQ(Stat("file"), 0);
    Override(&script().offer, FUSE_GETATTR, -EPERM);
    EXPECT_EQ(Stat("file"), 0);
    ASSERT_EQ(ErrnoOf(binding_->Control({})), 0);
    EXPECT_EQ(Stat("file"), EPERM);
}

}  // namespace
}  // namespace android::extfuse
