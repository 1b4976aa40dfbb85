// SPDX-License-Identifier: Apache-2.0

// Seeded, malformed ioctls on the test's own device, before and after binding.

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include <android-base/logging.h>

#include "fixture.h"

namespace android::extfuse {
namespace {

struct Call {
    unsigned int command;
    std::string valid_argument;
    // What the documentation lets it fail with, beside EFAULT.
    std::set<int> errors;
    bool gives_descriptor = false;
};

// Makes calls whose argument, address or number is damaged.
class Mutator {
  public:
    explicit Mutator(uint32_t seed)
        : random_(seed),
          pages_(static_cast<char*>(mmap(nullptr, 2 * page_size_, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        CHECK(pages_ != MAP_FAILED && mprotect(pages_ + page_size_, page_size_, PROT_NONE) == 0);
    }
    ~Mutator() { munmap(pages_, 2 * page_size_); }
    Mutator(const Mutator&) = delete;
    Mutator& operator=(const Mutator&) = delete;

    size_t Below(size_t limit) { return random_() % limit; }

    // Returns the errno, having checked that it is one that this damage can cause.
    int Run(int device, const Call& call) {
        const std::string argument = Damaged(call.valid_argument);
        // It ends at the inaccessible page, or some way into that.
        const size_t cut = Below(8) == 0 ? 1 + Below(argument.size()) : 0;
        char* address = pages_ + page_size_ - argument.size() + cut;
        argument.copy(address, argument.size() - cut);

        unsigned int command = call.command;
        if (Below(16) == 0) command ^= 1U << (_IOC_SIZESHIFT + Below(32 - _IOC_SIZESHIFT));

        const int result = ioctl(device, command, address);
        const int error = ErrnoOf(result);
        if (call.gives_descriptor && result >= 0) close(result);

        const bool expected = command != call.command ? error == ENOTTY
                              : cut != 0              ? error == EFAULT
                                                      : error == 0 || call.errors.contains(error);
        EXPECT_TRUE(expected) << "ioctl " << std::hex << command << " of "
                              << testing::PrintToString(argument) << " less " << std::dec << cut
                              << " bytes: " << strerror(error);
        return error;
    }

  private:
    std::string Damaged(std::string bytes) {
        constexpr uint32_t kEdges[] = {0, 1, 2, 3, 255, 256, 257, INT32_MAX, 1U << 31, UINT32_MAX};
        for (size_t left = Below(4); left > 0; left--) {
            // Long arguments have their fields at the start.
            const size_t at = Below(Below(2) == 0 ? bytes.size() : 8);
            if (Below(2) == 0) {
                bytes[at] = static_cast<char>(bytes[at] ^ 1 << Below(8));
            } else {
                memcpy(&bytes[at / 4 * 4], &kEdges[Below(std::size(kEdges))], 4);
            }
        }
        return bytes;
    }

    std::mt19937 random_;
    const size_t page_size_ = getpagesize();
    char* pages_;
};

class IoctlStressTest : public KernelTest {
  protected:
    // Other seeds come with --gtest_random_seed=N.
    static uint32_t Seed() { return testing::GTEST_FLAG(random_seed); }

    static Call BindCall(const char* programs, int root_fd) {
        extfuse_bind bind = {};
        bind.version = EXTFUSE_VERSION;
        bind.flags = EXTFUSE_BIND_BACKING;
        bind.root_fd = root_fd;
        strncpy(bind.name, programs, sizeof(bind.name) - 1);
        return {EXTFUSE_IOC_BIND,
                BytesOf(bind),
                {EPROTONOSUPPORT, EINVAL, EAGAIN, EBUSY, ENOENT, EBADF, ENOTDIR}};
    }
};

TEST_F(IoctlStressTest, BindingFailsCleanlyUntilItSucceedsOnce) {
    Mutator mutator(Seed());
    const unique_fd file(open(Lower("file").c_str(), O_RDONLY | O_CLOEXEC));
    std::set<int> seen;
    for (int connection = 0; connection < 20 && !HasFailure(); connection++) {
        server_.emplace(lower_);
        const int roots[] = {server_->source(), file.get(), server_->device(), -1};
        int bound = 0;
        for (int i = 0; i < 100; i++) {
            if (i == 10) server_->AnswerInit();
            const Call call = BindCall(i % 2 == 0 ? TEST_GATED_OPS : TEST_HOOK_OPS,
                                       roots[mutator.Below(std::size(roots))]);
            const int error = mutator.Run(server_->device(), call);
            seen.insert(error);
            if (error == 0) bound++;
        }
        EXPECT_LE(bound, 1);
        // For the programs that derive no tags.
        server_->SetAnswer({0, BytesOf(extfuse_tag())});
        server_->Mount();
        EXPECT_EQ(Read("file"), kContents);
    }
    std::set<int> all = BindCall("", -1).errors;
    all.insert({0, EFAULT, ENOTTY});
    EXPECT_EQ(seen, all);
}

TEST_F(IoctlStressTest, MountKeepsItsVerdicts) {
    MountGated();
    ASSERT_EQ(Stat("alice/file"), 0);
    extfuse_control control = {};
    control.size = sizeof(uint64_t);
    const extfuse_open open = {server_->NodeOf("alice/file"), O_RDWR, 0};
    const Call calls[] = {
            BindCall(TEST_GATED_OPS, server_->source()),
            // The last two are the test program's.
            {EXTFUSE_IOC_CONTROL, BytesOf(control), {EINVAL, EBADMSG, ENOENT}},
            {EXTFUSE_IOC_OPEN, BytesOf(open), {EINVAL, ESTALE}, true},
            {EXTFUSE_IOC_STATS, BytesOf(extfuse_stats()), {}},
            {EXTFUSE_IOC_AUDIT, BytesOf(extfuse_audit{kBob, 0}), {EINVAL}, true},
    };

    std::atomic<int> running = 2;
    const auto stress = [&](uint32_t seed) {
        Mutator mutator(seed);
        for (int i = 0; i < 3000 && !HasFailure(); i++) {
            // Closing an audit descriptor takes a grace period, so it comes up less often.
            const Call& call = calls[mutator.Below(std::size(calls) - (i % 16 != 0 ? 1 : 0))];
            const int error = mutator.Run(server_->device(), call);
            EXPECT_TRUE(error != 0 || call.command != EXTFUSE_IOC_BIND);
        }
        running--;
    };
    std::thread first(stress, Seed());
    std::thread second(stress, ~Seed());
    do {
        EXPECT_EQ(StatAs(kAlice, "alice/file"), 0);
        EXPECT_EQ(StatAs(kBob, "alice/file"), EACCES);
        RenameLower("dir/file", "dir/moved");
        RenameLower("dir/moved", "dir/file");
    } while (running > 0);
    first.join();
    second.join();
    EXPECT_EQ(Read("alice/file"), kContents);
}

}  // namespace
}  // namespace android::extfuse
