// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "util/errno_or.h"

namespace android::sdcardfs {

// A FUSE super block and its mount. They are made in two steps, so that nobody can reach the file
// system before it has its checks. Destruction unmounts it, unless somebody else already has.
class FuseMount {
  public:
    struct Spec {
        std::string path;
        std::string source;
        uid_t uid;
        gid_t gid;
        // The kernel checks callers against owners and modes.
        bool default_permissions;
    };

    // Afterwards FUSE_INIT is waiting on device().
    static Result<std::unique_ptr<FuseMount>> Create(const Spec& spec);

    FuseMount(const FuseMount&) = delete;
    FuseMount& operator=(const FuseMount&) = delete;
    ~FuseMount() { Detach(); }

    borrowed_fd device() const { return device_; }

    Result<void> Attach();
    void Detach();

  private:
    explicit FuseMount(Spec spec) : spec_(std::move(spec)) {}

    Result<void> CreateSuperBlock();

    const Spec spec_;
    unique_fd device_;
    unique_fd context_;
    bool attached_ = false;
};

}  // namespace android::sdcardfs
