// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lower/lower_tree.h"
#include "policy/names.h"

namespace android::sdcardfs {

// Gives tags by the identity of the lower file, so that no spelling of a name gets another verdict
// than the file it reaches. Any thread may call.
class Tagger {
  public:
    // `folders` are the top-level folders that some grant names. `lower` must outlive this.
    Tagger(const LowerTree& lower, const Tag& root, const HashKey& key,
           std::vector<std::string> folders);

    const Tag& root() const { return root_; }

    ErrnoOr<Tag> OfChild(const Tag& parent, std::string_view name) const;
    // `path` is relative to the lower root, and has no "." or ".." in it.
    ErrnoOr<Tag> OfPath(std::string_view path) const;

    // Whether `name` has the tag of a special directory only as an alias. Where the lower file
    // system sees no alias in it, creating it would make a second such directory.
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
