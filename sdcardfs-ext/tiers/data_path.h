// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/stat.h>

#include <functional>
#include <vector>

#include "state/open_files.h"
#include "tiers/clean_pages.h"
#include "tiers/fuse.h"

namespace android::sdcardfs {

// How the data of a file that the daemon opens travels between the app and the lower file: by
// passthrough, or by FUSE_READ and FUSE_WRITE. Any thread may call.
//
// The defaults only keep the file in OpenFiles, which suits a path with no cache of its own.
class DataPath {
  public:
    virtual ~DataPath() = default;

    // Keeps `fd` until Release(), and tells the kernel in `reply` how to reach the data.
    virtual ErrnoOr<void> Open(unique_fd fd, FdRegistry::Record open, fuse_file_info* reply) = 0;
    // Does nothing if there is no such open.
    virtual void Release(NodeId id, uint64_t handle) { open_files_.Remove(id, handle); }
    // Takes over what earlier serving processes had open, and returns it.
    virtual std::vector<FdRegistry::Record> Resume(uint8_t view) {
        return open_files_.Resume(view);
    }

    // Whether each node keeps its data in FUSE's page cache, and writes it by FUSE_WRITE.
    virtual bool uses_page_cache() const { return false; }
    // Whether FUSE_WRITE can arrive at all, as it does for a file that passthrough is refused for.
    virtual bool gets_writes() const { return true; }

    // The rest keep FUSE's page cache coherent. `st` is the lower file's.

    // Runs `change`, which changes these bytes of the lower file. A `length` of zero reaches to the
    // end.
    virtual ErrnoOr<void> Change(NodeId /*id*/, off_t /*offset*/, off_t /*length*/,
                                 const std::function<ErrnoOr<void>()>& change) {
        return change();
    }
    virtual void OnGetAttributes(NodeId /*id*/, const struct stat& /*st*/) {}
    virtual ErrnoOr<void> BeforeRead(NodeId /*id*/, const struct stat& /*st*/) { return {}; }
    virtual void AfterRead(borrowed_fd /*fd*/, off_t /*offset*/, size_t /*size*/) {}
    // Between getting a file lock and the reply. Hold no mutex.
    virtual void OnLocked(NodeId /*id*/) {}
    // Before the daemon ends, while it still serves.
    virtual void Finish() {}
    CleanPages& clean_pages() { return clean_pages_; }

  protected:
    explicit DataPath(OpenFiles* open_files) : open_files_(*open_files) {}

    OpenFiles& open_files_;
    CleanPages clean_pages_;
};

}  // namespace android::sdcardfs
