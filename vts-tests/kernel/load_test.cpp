// SPDX-License-Identifier: Apache-2.0

// What the verifier and the driver accept as programs.

#include <cstring>
#include <regex>

#include <bpf/libbpf.h>
#include <gtest/gtest.h>

#include "programs.h"

namespace android::extfuse {
namespace {

class LoadTest : public testing::Test {
  protected:
    // libbpf would report each expected failure.
    LoadTest() : print_(libbpf_set_print(nullptr)) {}
    ~LoadTest() override { libbpf_set_print(print_); }

    // Each program has one fault, so the reason shows that it was not refused for another.
    void ExpectRejected(const char* program, const char* reason) {
        programs_.UseOnlyGate("ops", program);
        EXPECT_NE(programs_.Load(), 0);
        EXPECT_TRUE(std::regex_search(programs_.log(), std::regex(reason))) << programs_.log();
    }

    int LoadAndRegister() {
        programs_.UseOnlyGate("ops", "harmless");
        EXPECT_EQ(programs_.Load(), 0) << programs_.log();
        return Register();
    }

    int Register() {
        base::unique_fd link = programs_.Register("ops");
        if (link < 0) return errno;
        link_ = std::move(link);
        return 0;
    }

    const libbpf_print_fn_t print_;
    Programs programs_{"extfuseTestRejected"};
    base::unique_fd link_;
};

TEST_F(LoadTest, NameIsTakenWhileRegistered) {
    ASSERT_EQ(LoadAndRegister(), 0);
    EXPECT_EQ(Register(), EEXIST);
    link_.reset();
    EXPECT_EQ(Register(), 0);
}

TEST_F(LoadTest, LaterVersionIsRejected) {
    programs_.ops("ops").version++;
    EXPECT_EQ(LoadAndRegister(), EPROTONOSUPPORT);
}

TEST_F(LoadTest, UnterminatedNameIsRejected) {
    memset(programs_.ops("ops").name, 'x', EXTFUSE_OPS_NAME_LEN);
    EXPECT_EQ(LoadAndRegister(), EINVAL);
}

TEST_F(LoadTest, ContextIsReadOnly) {
    ExpectRejected("writes_context", "only read is supported");
}

TEST_F(LoadTest, NothingBehindTheContextIsReadable) {
    ExpectRejected("reads_past_context", "access beyond struct extfuse_ctx");
}

TEST_F(LoadTest, KfuncsTakeOnlyTheKernelsContext) {
    ExpectRejected("passes_own_context", "arg#0");
}

TEST_F(LoadTest, KfuncsStayWithinTheBuffer) {
    ExpectRejected("overruns_buffer", "invalid memory access");
}

TEST_F(LoadTest, NoHelperReadsKernelMemory) {
    ExpectRejected("probes_kernel", "bpf_probe_read");
}

TEST_F(LoadTest, NoHelperGivesAKernelPointer) {
    ExpectRejected("gets_task", "bpf_get_current_task");
}

TEST_F(LoadTest, SleepableIsRejected) {
    // Linux 6.1 has no sleepable struct_ops programs at all.
    ExpectRejected("sleepable", "unsupported member gate|programs can be sleepable");
}

}  // namespace
}  // namespace android::extfuse
