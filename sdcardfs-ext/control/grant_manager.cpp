// SPDX-License-Identifier: Apache-2.0

#include "control/grant_manager.h"

#include <android-base/logging.h>

#include "util/unicode.h"

namespace android::sdcardfs {

// One file for each source and user, as there is one daemon for each. Named so that a person can
// tell which.
std::string GrantManager::StorePath() const {
    constexpr size_t kMaxNameSize = 200;
    std::string name;
    for (const char& c : settings_.source) {
        const bool safe = isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_';
        name += safe ? std::string(1, c) : c == '/' ? "-" : "%" + ToHex({&c, 1});
    }
    if (name.size() > kMaxNameSize) {
        uint64_t hash = 0;
        for (size_t at = 0; at < name.size(); at += kMaxNameSize) {
            hash = HashName(name.substr(at, kMaxNameSize), {hash, 0}, false);
        }
        name = name.substr(0, kMaxNameSize) + "+" + std::to_string(hash);
    }
    return settings_.state_dir + "/grants" + name + "." + std::to_string(settings_.user);
}

Result<void> GrantManager::Load() {
    if (!settings_.product_grants.empty()) {
        auto grants = ParseProductGrants(TRY(ReadTextFile(settings_.product_grants)));
        if (!grants.ok()) return Error() << settings_.product_grants << ": " << grants.error();
        product_grants_ = *std::move(grants);
    }
    if (settings_.per_uid) uid_grants_ = TRY(LoadUidGrants(StorePath()));
    return {};
}

std::vector<std::string> GrantManager::GrantedFolders() const {
    std::vector<std::string> folders;
    for (const ProductGrant& grant : product_grants_) {
        if (!grant.folder.empty()) folders.push_back(grant.folder);
    }
    return folders;
}

void GrantManager::Start(Facts fixed) {
    fixed_facts_ = std::move(fixed);
    // The watch first, so that no change falls between the two.
    if (auto watch = FileWatch::Create(settings_.packages_list); watch.ok()) {
        watch_ = *std::move(watch);
    } else {
        LOG(WARNING) << watch.error() << "; changes to the packages will be missed";
    }
    LoadPackages();
    Apply();
}

Result<void> GrantManager::Resume() {
    // The last process may have died half way through its updates. Marking every fact as unknown
    // makes Apply() send them all again.
    Facts unknown;
    const std::string_view sent = facts_sent_.Load().value_or("");
    for (size_t at = 0; at < sent.size(); at += sizeof(sdcard_fact)) {
        sdcard_fact fact = {};
        sent.copy(reinterpret_cast<char*>(&fact), sizeof(fact), at);
        unknown[fact] = SDCARD_UNKNOWN;
    }
    policy_.SetFacts(std::move(unknown));

    uid_grants_ = TRY(ParseUidGrants(grants_in_force_.Load().value_or("")));
    // The last process may have died after storing a grant and before applying it. The client got
    // no reply, so undo it.
    if (settings_.per_uid && LoadUidGrants(StorePath()).value_or(uid_grants_) != uid_grants_)
        Store();
    if (const auto list = last_good_list_.Load()) packages_ = ParsePackagesList(*list).packages;
    LoadPackages();
    Apply();
    return {};
}

void GrantManager::Refresh() {
    if (!watch_ || !watch_->TakeChange()) return;
    LoadPackages();
    Apply();
}

void GrantManager::LoadPackages() {
    const auto text = ReadTextFile(settings_.packages_list);
    if (!text.ok()) {
        LOG(WARNING) << text.error() << "; keeping the " << package_count() << " known packages";
        return;
    }
    PackagesList list = ParsePackagesList(*text);
    for (const std::string& warning : list.warnings) {
        LOG(WARNING) << settings_.packages_list << ": " << warning;
    }
    packages_ = std::move(list.packages);
    last_good_list_.Save(*text);

    UidGrants valid = StillValid(uid_grants_, *packages_);
    if (valid == uid_grants_) return;
    uid_grants_ = std::move(valid);
    Store();
}

void GrantManager::Store() const {
    const auto saved = SaveUidGrants(StorePath(), uid_grants_);
    if (!saved.ok()) LOG(WARNING) << saved.error();
}

Facts GrantManager::CurrentFacts() const {
    UidGrants grants = uid_grants_;
    // Without packages.list, a uid may belong to another app by now. So a stored grant can lower
    // its level, but not raise it above the default.
    if (!packages_) {
        for (auto& [uid, grant] : grants) {
            if (!grant.packages.empty())
                grant.level = std::min(grant.level, settings_.default_grant);
        }
    }
    Facts facts =
            DeriveFacts(packages_.value_or(Packages()), product_grants_, grants, policy_.key());
    facts.insert(fixed_facts_.begin(), fixed_facts_.end());
    return facts;
}

void GrantManager::Apply() {
    grants_in_force_.Save(FormatUidGrants(uid_grants_));

    Facts facts = CurrentFacts();
    std::string sent;
    const auto add = [&sent](const sdcard_fact& fact) {
        sent.append(reinterpret_cast<const char*>(&fact), sizeof(fact));
    };
    for (const auto& [fact, value] : facts) add(fact);
    const std::vector<sdcard_update> updates = policy_.SetFacts(std::move(facts));
    for (const sdcard_update& update : updates) {
        if (update.value == 0) add(update.fact);
    }
    facts_sent_.Save(sent);
    sink_(updates);
}

Result<void> GrantManager::Grant(uid_t uid, sdcard_grant level) {
    if (!IsAppUid(uid)) return Error() << "uid " << uid << " is not an app's, so no grant applies";
    if (!packages_ && level != SDCARD_GRANT_UNSET) {
        return Error() << "a grant goes with the uid's packages, and " << settings_.packages_list
                       << " has not been readable yet";
    }

    UidGrants grants = uid_grants_;
    grants[uid] = {level, PackagesOf(uid, packages_.value_or(Packages()))};
    if (level == SDCARD_GRANT_UNSET) grants.erase(uid);
    TRY(SaveUidGrants(StorePath(), grants));

    uid_grants_ = std::move(grants);
    Apply();
    return {};
}

}  // namespace android::sdcardfs
