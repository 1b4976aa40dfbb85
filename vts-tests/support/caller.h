// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <vector>

namespace android::sdcardfs::vts {

constexpr uid_t kRoot = 0;
constexpr uid_t kSystem = 1000;
constexpr uid_t kMediaRw = 1023;
constexpr uid_t kShell = 2000;

// The apps that every Volume has installed.
constexpr uid_t kGame = 10057;       // com.example.game and com.example.addon; no grant
constexpr uid_t kOther = 10058;      // com.example.other; no grant
constexpr uid_t kReader = 10059;     // com.example.reader; read
constexpr uid_t kWriter = 10060;     // com.example.writer; write
constexpr uid_t kInstaller = 10061;  // com.example.installer; installer
constexpr uid_t kManager = 10062;    // com.example.manager; full

constexpr uid_t InUser(uid_t user, uid_t app) {
    return user * 100000 + app;
}

// Makes the calling thread, and no other, act as `uid` with the gid of that number, until the end
// of the scope. Only root has capabilities. Scopes nest, and a new thread starts as its creator.
class As {
  public:
    explicit As(uid_t uid, const std::vector<gid_t>& groups = {});
    As(const As&) = delete;
    As& operator=(const As&) = delete;
    ~As();

  private:
    uid_t uid_;
    gid_t gid_;
    std::vector<gid_t> groups_;
};

// Changes the ids as `As` does, but for good. Safe after fork().
bool Become(uid_t uid, gid_t gid, const std::vector<gid_t>& groups);

}  // namespace android::sdcardfs::vts
