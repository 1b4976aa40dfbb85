// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <string>

#include "lower/account.h"
#include "lower/tagger.h"
#include "policy/policy.h"

namespace android::sdcardfs {

// Gives lower files the owner, mode and project id of their place; see account.h. Only EDQUOT,
// ENOSPC and EIO fail a call: what the lower file system cannot record is left out. Any thread may
// call.
class QuotaAssigner {
  public:
    struct Settings {
        Layout layout;
        // -u and -g.
        uid_t uid;
        gid_t gid;
        // Whether callers see lower owners, as they do on a per-uid mount.
        bool owners_show;
    };

    // A name in the lower tree, and who is giving it to a file.
    struct Name {
        borrowed_fd dir;
        const char* lower_name;
        // From the root of the mount.
        std::string path;
        uid_t caller;
    };

    // The references must outlive this.
    QuotaAssigner(const LowerTree& lower, const Tagger& tagger, const Policy& policy,
                  const Settings& settings)
        : lower_(lower), tagger_(tagger), policy_(policy), settings_(settings) {}

    // For a file that has just been made.
    ErrnoOr<void> Assign(const Name& name, bool is_directory) const;

    // rename() into a directory with FS_XFLAG_PROJINHERIT gives EXDEV for a file of another
    // project. This gives the file at `name` the project id of `new_dir`, and returns its old one.
    ErrnoOr<uint32_t> PrepareMove(const Name& name, borrowed_fd new_dir) const;
    void UndoMove(const Name& name, uint32_t project) const;

    // For a file or tree that has come from `old_path`. What no longer fits a quota stays charged
    // as it was. `prepared` says that PrepareMove() may have changed it.
    void Reassign(const Name& name, const std::string& old_path, bool prepared) const;

  private:
    ErrnoOr<Place> PlaceOf(std::string_view path) const;
    ErrnoOr<Account> AccountAt(std::string_view path, bool is_directory, uid_t caller) const;
    ErrnoOr<Account> DefaultsIn(borrowed_fd dir, bool is_directory) const;
    ErrnoOr<void> Apply(borrowed_fd file, const struct stat& st, const Account& account) const;
    ErrnoOr<void> SetProject(borrowed_fd file, const Account& account) const;
    ErrnoOr<bool> Resettle(borrowed_fd dir, const char* name, const std::string& path,
                           uid_t caller) const;
    void ResettleBelow(const Name& top) const;

    const LowerTree& lower_;
    const Tagger& tagger_;
    const Policy& policy_;
    const Settings settings_;
    // Cleared at the first EOPNOTSUPP or ENOTTY.
    mutable std::atomic<bool> has_projects_ = true;
};

}  // namespace android::sdcardfs
