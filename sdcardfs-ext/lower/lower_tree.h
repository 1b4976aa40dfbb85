// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <sdcard_account.h>

#include "lower/case_index.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

inline constexpr mode_t kLowerFileMode = SDCARD_FILE_MODE;
inline constexpr mode_t kLowerDirectoryMode = SDCARD_DIR_MODE;

inline bool IsDotOrDotDot(std::string_view name) {
    return name == "." || name == "..";
}

struct LowerEntry {
    // The name asked for, or the one that differs from it in case.
    std::string name;
    struct stat st;
};

// The directory tree that holds the files. Nothing here follows a symbolic link or enters another
// mount. Any thread may call.
class LowerTree {
  public:
    static Result<LowerTree> Open(const std::string& path);

    borrowed_fd root() const { return root_; }
    const struct stat& root_stat() const { return root_stat_; }
    // Whether the tree is itself on a stacking file system, such as overlayfs.
    bool stacked() const { return stacked_; }

    // FAT has no owners, and numbers an inode anew whenever it has dropped out of the cache.
    bool is_fat() const { return is_fat_; }

    // `path` is relative to the root, of any length, and empty for the root.
    ErrnoOr<unique_fd> OpenPath(std::string_view path, int flags) const {
        return OpenBelow(root_, path, flags);
    }
    ErrnoOr<unique_fd> OpenBelow(borrowed_fd top, std::string_view path, int flags) const;

    // An O_PATH descriptor of the directory at `path`, whose names may be in another case.
    ErrnoOr<unique_fd> OpenFolder(const std::string& path) const;

    // Where a file is now, from the root, or ESTALE if it has left the tree. Of a directory whose
    // path exceeds PATH_MAX, the last names are given as "_".
    ErrnoOr<std::string> PathOf(borrowed_fd file) const;

    ErrnoOr<struct stat> StatChild(borrowed_fd dir, const char* name) const;

    // Finds `name` itself, or else a name that is the same but for ASCII case.
    ErrnoOr<LowerEntry> Find(borrowed_fd dir, const char* name) const;

    // Looks only for a name in another case. Gives ENOENT at once if the file system folds case
    // itself.
    ErrnoOr<std::string> FindOtherCase(borrowed_fd dir, const char* name) const;

    // Frees the case index.
    void DropCaches() const { case_index_->Clear(); }

  private:
    LowerTree() = default;

    ErrnoOr<unique_fd> OpenStepwise(borrowed_fd top, std::string_view path, int flags) const;

    unique_fd root_;
    struct stat root_stat_ = {};
    bool stacked_ = false;
    bool is_fat_ = false;
    std::unique_ptr<CaseIndex> case_index_ = std::make_unique<CaseIndex>();
};

ErrnoOr<struct stat> Stat(borrowed_fd fd);

// For reading, or for changing its attributes. Gives ELOOP for a symbolic link.
ErrnoOr<unique_fd> OpenChild(borrowed_fd dir, const char* name);

// Opens the same file again, even if it has no name any more.
ErrnoOr<unique_fd> Reopen(borrowed_fd fd, int flags);

// Calls `visit` on each entry from the position of `dir`, until that returns false. Reads about
// `batch` bytes of entries at a time.
ErrnoOr<void> ReadEntries(borrowed_fd dir, size_t batch,
                          const std::function<bool(const dirent64&)>& visit);

// The name of the first entry of `dir` that `matches`, or ENOENT.
ErrnoOr<std::string> FindEntry(borrowed_fd dir,
                               const std::function<bool(const dirent64&)>& matches);

}  // namespace android::sdcardfs
