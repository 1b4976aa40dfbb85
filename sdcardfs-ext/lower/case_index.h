// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <strings.h>
#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "util/errno_or.h"
#include "util/mutex.h"

namespace android::sdcardfs {

// The names in large directories of a case-sensitive file system, so that looking for another
// spelling need not read the directory each time. inotify reports a new name before the call that
// made it returns, whoever made it. Removed names are left in, so callers must check what they get.
// Any thread may call.
class CaseIndex {
  public:
    // The names that differ from `name` in ASCII case only, or nothing if `dir` is not indexed.
    std::optional<std::vector<std::string>> Find(ino_t dir, const char* name);

    // Indexes the directory, in place of the least recently used if need be. Failing costs only
    // time.
    void Add(borrowed_fd dir, ino_t ino);
    void Clear();

  private:
    struct IgnoringCase {
        bool operator()(const std::string& a, const std::string& b) const {
            return strcasecmp(a.c_str(), b.c_str()) < 0;
        }
    };
    struct Directory {
        int watch;
        uint64_t last_use;
        // Once it has grown past this, enough may have been removed to make rereading worthwhile.
        size_t limit;
        std::multiset<std::string, IgnoringCase> names;

        void Insert(const std::string& name);
    };
    using Directories = std::map<ino_t, Directory>;

    void TakeEvents() REQUIRES(mutex_);
    void Drop(Directories::iterator dir) REQUIRES(mutex_);
    void Evict() REQUIRES(mutex_);

    Mutex mutex_;
    unique_fd inotify_ GUARDED_BY(mutex_);
    Directories directories_ GUARDED_BY(mutex_);
    uint64_t uses_ GUARDED_BY(mutex_) = 0;
};

}  // namespace android::sdcardfs
