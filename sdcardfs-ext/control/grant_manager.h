// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "policy/policy.h"
#include "policy/text_file.h"
#include "state/checkpoint.h"
#include "util/file_watch.h"

namespace android::sdcardfs {

// Turns packages.list and the grants into facts (see sdcard_policy.h), and keeps them current. For
// one thread.
class GrantManager {
  public:
    struct Settings {
        // Files. The product's grants may be empty, for none.
        std::string packages_list;
        std::string product_grants;
        // The stored grants are in `state_dir`, under a name made from `source` and `user`.
        std::string state_dir;
        std::string source;
        uint32_t user;
        // Views have no stored grants.
        bool per_uid;
        sdcard_grant default_grant;
        // Has a directory named after each package, which lasts as long as its installation. If
        // this is empty, the list's data directories serve.
        std::string installations = {};
    };

    // Told of each change, after `policy` has it.
    using Sink = std::function<void(const std::vector<sdcard_update>&)>;

    // `policy` must outlive this.
    GrantManager(Settings settings, Policy* policy, Sink sink)
        : settings_(std::move(settings)), policy_(*policy), sink_(std::move(sink)) {}

    // Reads the grants. They take effect with Start().
    Result<void> Load();
    // `fixed` are facts that hold for as long as the daemon runs.
    void Start(Facts fixed);
    // For a new serving process, which has this object as it was after Start().
    Result<void> Resume();

    // Readable when Refresh() has work to do, or -1.
    int fd() const { return watch_ ? watch_->fd().get() : -1; }
    void Refresh();
    // Why the grants in force are not stored, or empty. Refresh() tries again.
    const std::string& store_error() const { return store_error_; }

    // Stores and applies the grant. If it cannot be stored that is an error, and it is applied only
    // if it takes access away. SDCARD_GRANT_UNSET withdraws it.
    Result<void> Grant(uid_t uid, sdcard_grant level);

    // The facts in force.
    Facts CurrentFacts() const;
    std::vector<std::string> GrantedFolders() const;
    const std::vector<ProductGrant>& product_grants() const { return product_grants_; }
    const UidGrants& uid_grants() const { return uid_grants_; }
    Standing StandingOf(uid_t uid) const;

    const Packages& packages() const { return list_.packages; }
    // Why the list on disk is not the one in use, or empty.
    std::string FindListError() const;
    const std::vector<std::string>& skipped_lines() const { return list_.warnings; }
    size_t package_count() const { return list_.packages.size(); }

  private:
    // Returns false if the last good list stays.
    bool LoadPackages();
    Result<void> ReadPackages();
    void ReviewGrants(const std::string& last_list);
    Installations InstallationsOf(uid_t uid) const;
    sdcard_grant ProductLevelOf(uid_t uid) const;
    bool TakesAway(uid_t uid, sdcard_grant level) const;
    void Store();
    void Apply();
    std::string StorePath() const;

    const Settings settings_;
    Policy& policy_;
    const Sink sink_;
    std::optional<FileWatch> watch_;
    PackagesList list_;
    // Its stamp is empty until a list could be read.
    Installation by_list_;
    std::vector<ProductGrant> product_grants_;
    UidGrants uid_grants_;
    std::map<uid_t, Standing> standings_;
    std::string list_error_;
    std::string store_error_;
    Facts fixed_facts_;

    Checkpoint<kMaxTextFileSize> last_good_list_;
    // After a comment with the stamp of the list that they were last reviewed by.
    Checkpoint<2 * kMaxTextFileSize> grants_in_force_;
    // The key of every fact that may be in the BPF map, so that the next serving process can
    // withdraw those that no longer hold.
    Checkpoint<4 * kMaxTextFileSize> facts_sent_;
};

}  // namespace android::sdcardfs
