// SPDX-License-Identifier: Apache-2.0

#include "fixture.h"

#include <dirent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

#include <android-base/file.h>
#include <android-base/logging.h>

namespace android::extfuse {

using namespace std::chrono_literals;

int ErrnoOf(long result) {
    return result < 0 ? errno : 0;
}

int As(uid_t uid, const std::function<int()>& action, const std::vector<gid_t>& groups) {
    int result = 0;
    std::thread([&] {
        // The C library's wrappers would change every thread.
        CHECK_EQ(syscall(__NR_setgroups, groups.size(), groups.data()), 0);
        CHECK_EQ(syscall(__NR_setresgid, uid, uid, uid), 0);
        CHECK_EQ(syscall(__NR_setresuid, uid, uid, uid), 0);
        result = action();
    }).join();
    return result;
}

bool Eventually(const std::function<bool()>& condition) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(2ms);
    }
    return true;
}

void Override(test_override* callback, uint32_t opcode, int verdict, const std::string& result) {
    *callback = {};
    callback->opcode = opcode;
    callback->verdict = verdict;
    callback->size =
            result.copy(reinterpret_cast<char*>(callback->result), sizeof(callback->result));
    callback->active = 1;
}

Programs& KernelTest::programs() {
    static Programs programs("extfuseTest");
    return programs;
}

void KernelTest::SetUp() {
    // Loading takes longer than most tests.
    static const int kLoadError = programs().Load();
    ASSERT_EQ(kLoadError, 0) << "needs root and a kernel with CONFIG_FUSE_EXTFUSE";
    script() = {};
    gated_link_ = programs().Register("gated");
    hook_link_ = programs().Register("hooks");
    ASSERT_TRUE(gated_link_ >= 0 && hook_link_ >= 0) << strerror(errno);

    ASSERT_EQ(ErrnoOf(unshare(CLONE_NEWNS)), 0);
    ASSERT_EQ(ErrnoOf(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr)), 0);
    std::string lower = "/data/local/tmp/extfuse.XXXXXX";
    ASSERT_NE(mkdtemp(lower.data()), nullptr) << strerror(errno);
    lower_ = lower;
    ASSERT_EQ(ErrnoOf(mount("lower", lower_.c_str(), "tmpfs", 0, "mode=755")), 0);

    WriteLower("file");
    for (const std::string dir : {"alice", "staff", "askgate", "asktag", "dir"}) {
        ASSERT_EQ(ErrnoOf(mkdir(Lower(dir).c_str(), 0700)), 0);
        WriteLower(dir + "/file");
    }
    server_.emplace(lower_);
}

void KernelTest::TearDown() {
    server_.reset();
    if (lower_.empty()) return;
    EXPECT_TRUE(Eventually([this] { return ErrnoOf(umount(lower_.c_str())) != EBUSY; }))
            << "the lower file system is still in use";
    EXPECT_EQ(ErrnoOf(rmdir(lower_.c_str())), 0);
}

void KernelTest::MountGated() {
    MountWith({.programs = TEST_GATED_OPS, .root_fd = server_->source()});
}

void KernelTest::MountHooked() {
    MountWith({.programs = TEST_HOOK_OPS});
}

void KernelTest::MountWith(const BindOptions& options) {
    server_->AnswerInit();
    const auto binding = Binding::Bind(server_->device(), options);
    CHECK(binding.ok()) << binding.error();
    binding_ = *binding;
    server_->Mount();
}

void KernelTest::WriteLower(const std::string& path, const std::string& contents) const {
    ASSERT_TRUE(base::WriteStringToFile(contents, Lower(path))) << strerror(errno);
}

void KernelTest::RenameLower(const std::string& from, const std::string& to) const {
    ASSERT_EQ(ErrnoOf(rename(Lower(from).c_str(), Lower(to).c_str())), 0);
}

unique_fd KernelTest::Open(const std::string& path, int flags) const {
    return unique_fd(openat(root(), path.c_str(), flags | O_CLOEXEC, 0600));
}

int KernelTest::TryOpen(const std::string& path, int flags) const {
    return ErrnoOf(Open(path, flags).get());
}

int KernelTest::Stat(const std::string& path, struct stat* st) const {
    struct stat unused;
    return ErrnoOf(fstatat(root(), path.c_str(), st != nullptr ? st : &unused, 0));
}

int KernelTest::StatAs(uid_t uid, const std::string& path) const {
    return As(uid, [&] { return Stat(path); });
}

std::string KernelTest::Read(const std::string& path) const {
    std::string contents;
    const unique_fd fd = Open(path);
    return fd >= 0 && base::ReadFdToString(fd, &contents) ? contents : strerror(errno);
}

std::set<std::string> KernelTest::List(const std::string& path) const {
    DIR* dir = fdopendir(Open(path).release());
    if (dir == nullptr) return {strerror(errno)};
    std::set<std::string> names;
    while (const dirent* entry = readdir(dir)) names.insert(entry->d_name);
    closedir(dir);
    return names;
}

}  // namespace android::extfuse
