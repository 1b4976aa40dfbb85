// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/fsuid.h>
#include <unistd.h>

namespace android::extfuse {

// Gives this thread another fsuid and fsgid. It keeps its capabilities: see session.cpp.
class ThreadIds {
  public:
    ThreadIds(uid_t uid, gid_t gid) : old_uid_(uid_), old_gid_(gid_) { Set(uid, gid); }
    ThreadIds(const ThreadIds&) = delete;
    ThreadIds& operator=(const ThreadIds&) = delete;
    ~ThreadIds() { Set(old_uid_, old_gid_); }

  private:
    // Each call copies the thread's credentials, even if it changes nothing.
    static void Set(uid_t uid, gid_t gid) {
        if (gid != gid_) setfsgid(gid_ = gid);
        if (uid != uid_) setfsuid(uid_ = uid);
    }

    static inline thread_local uid_t uid_ = geteuid();
    static inline thread_local gid_t gid_ = getegid();

    const uid_t old_uid_;
    const gid_t old_gid_;
};

}  // namespace android::extfuse
