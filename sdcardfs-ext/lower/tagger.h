// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lower/lower_tree.h"
#include "policy/names.h"

namespace android::sdcardfs {

// Works out a file's tag (see sdcard_tag.h). For a name that may be an alias, such as "ANDROI~1" on
// FAT, it compares lower inode numbers, so that no spelling escapes the rules of the file it
// reaches. Any thread may call.
class Tagger {
  public:
    // `folders` are the top-level folders that some grant or cover names. `lower` must outlive
    // this.
    Tagger(const LowerTree& lower, const Tag& root, const HashKey& key,
           std::vector<std::string> folders);

    const Tag& root() const { return root_; }

    ErrnoOr<Tag> OfChild(const Tag& parent, std::string_view name) const;
    // `path` is relative to the lower root, and has no "." or ".." in it.
    ErrnoOr<Tag> OfPath(std::string_view path) const;

    // Whether `name` is an alias of a special directory's, as "Android." is. If the lower file
    // system sees two names there, creating it would make a second directory with the same tag.
    bool IsSpecialAlias(const Tag& parent, std::string_view name) const;

  private:
    ErrnoOr<unique_fd> OpenDirectory(const Tag& tag) const;
    // The name that the rules know the file by, or ENOENT if it has none or does not exist.
    ErrnoOr<std::string> FindKnownName(const Tag& parent, const std::string& name) const;

    const LowerTree& lower_;
    const Tag root_;
    const HashKey key_;
    std::vector<std::string> user_dir_names_;
};

}  // namespace android::sdcardfs
