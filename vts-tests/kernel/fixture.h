// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "bpf/script.h"
#include "programs.h"
#include "server.h"

namespace android::extfuse {

using base::unique_fd;

inline constexpr uid_t kAlice = TEST_ALICE;
inline constexpr uid_t kBob = TEST_BOB;
inline constexpr char kContents[] = "contents";

// Results that no callback may give: no verdict, no errno, the kernel's own, or with side effects.
inline constexpr int kInvalidVerdicts[] = {EXTFUSE_AGAIN, 4,       -512,   -4096,
                                           -ECHILD,       -ESTALE, -ENOSYS};

// Zero if a call succeeded, else its errno.
int ErrnoOf(long result);
template <typename T>
int ErrnoOf(const base::expected<T, int>& result) {
    return result.ok() ? 0 : result.error();
}

// Runs `action` on a thread that has these ids and no capabilities.
int As(uid_t uid, const std::function<int()>& action, const std::vector<gid_t>& groups = {});

// Returns false if the condition stays false for a long time.
bool Eventually(const std::function<bool()>& condition);

void Override(test_override* callback, uint32_t opcode, int verdict,
              const std::string& result = "");

// Registers the programs of extfuseTest.c, and makes a server for a tmpfs that holds `file` and,
// with a `file` in each, the directories alice, staff, askgate, asktag and dir. Every test also
// checks that nothing holds on to that tmpfs afterwards.
class KernelTest : public testing::Test {
  protected:
    void SetUp() override;
    void TearDown() override;

    // Each answers FUSE_INIT, binds and mounts.
    void MountGated();
    void MountHooked();
    void MountWith(const BindOptions& options);

    std::string Lower(const std::string& path) const { return lower_ + "/" + path; }
    void WriteLower(const std::string& path, const std::string& contents = kContents) const;
    void RenameLower(const std::string& from, const std::string& to) const;

    // Paths are relative to the mount.
    unique_fd Open(const std::string& path, int flags = O_RDONLY) const;
    int TryOpen(const std::string& path, int flags = O_RDONLY) const;
    int Stat(const std::string& path, struct stat* st = nullptr) const;
    int StatAs(uid_t uid, const std::string& path) const;
    std::string Read(const std::string& path) const;
    std::set<std::string> List(const std::string& path) const;
    int root() const { return server_->root(); }

    static Programs& programs();
    static test_script& script() { return *static_cast<test_script*>(programs().globals()); }

    std::string lower_;
    unique_fd gated_link_, hook_link_;
    std::optional<Server> server_;
    std::optional<Binding> binding_;
};

}  // namespace android::extfuse
