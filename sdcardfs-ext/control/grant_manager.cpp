// SPDX-License-Identifier: Apache-2.0

#include "control/grant_manager.h"

#include <utility>

#include <android-base/logging.h>

#include "util/mount_info.h"
#include "util/unicode.h"

namespace android::sdcardfs {
namespace {

// Whether a grant at `level` takes nothing from an app that the product gives `usual`. Below write,
// it may take away a folder grant, or what MediaProvider allows.
bool OnlyRaises(sdcard_grant level, sdcard_grant usual) {
    return level >= std::max(usual, SDCARD_GRANT_WRITE);
}

}  // namespace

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
    // Also if nothing has changed, to take the room for a later revocation.
    if (settings_.per_uid) Store();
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

    const std::string_view in_force = grants_in_force_.Load().value_or("#");
    uid_grants_ = TRY(ParseUidGrants(in_force));
    by_list_ = {std::string(in_force.substr(1, in_force.find('\n') - 1)), INT64_MAX};
    if (!LoadPackages() && !by_list_.stamp.empty()) {
        list_ = TRY(ParsePackagesList(last_good_list_.Load().value_or("")));
        ReviewGrants(by_list_.stamp);
    }
    // The last process may have died after storing a grant and before applying it. The client got
    // no reply, so undo it.
    store_error_.clear();
    if (settings_.per_uid) {
        const auto stored = LoadUidGrants(StorePath());
        if (!stored.ok() || *stored != uid_grants_) Store();
    }
    Apply();
    return {};
}

void GrantManager::Refresh() {
    if (watch_ && watch_->TakeChange()) {
        const UidGrants before = uid_grants_;
        LoadPackages();
        Apply();
        if (uid_grants_ != before) Store();
    } else if (!store_error_.empty()) {
        Store();
    }
}

bool GrantManager::LoadPackages() {
    const auto read = ReadPackages();
    list_error_ = read.ok() ? "" : read.error().message();
    if (!read.ok()) {
        LOG(WARNING) << list_error_ << "; keeping the " << package_count() << " known packages";
    }
    return read.ok();
}

std::string GrantManager::FindListError() const {
    if (!list_error_.empty()) return list_error_;
    // Its removal is no event that we watch for.
    const auto text = ReadTextFile(settings_.packages_list);
    if (!text.ok()) return text.error().message();
    return watch_ ? "" : "changes to " + settings_.packages_list + " cannot be watched";
}

Result<void> GrantManager::ReadPackages() {
    Installation by_list = InstallationByList(settings_.packages_list);
    const std::string text = TRY(ReadTextFile(settings_.packages_list));
    auto list = ParsePackagesList(text);
    if (!list.ok()) return Error() << settings_.packages_list << ": " << list.error();
    list_ = *std::move(list);
    last_good_list_.Save(text);

    for (const std::string& warning : list_.warnings) {
        LOG(WARNING) << settings_.packages_list << ": " << warning;
    }
    for (const ProductGrant& grant : product_grants_) {
        const auto package = list_.packages.find(grant.package);
        if (package == list_.packages.end() || Applies(grant, package->second)) continue;
        LOG(WARNING) << settings_.product_grants << ": line " << grant.line << ": " << grant.package
                     << " is not on the system image, so it does not get "
                     << GrantLevelName(grant.level);
    }
    ReviewGrants(std::exchange(by_list_, std::move(by_list)).stamp);
    return {};
}

void GrantManager::ReviewGrants(const std::string& last_list) {
    for (auto& [uid, grant] : uid_grants_) {
        const Standing standing = Review(&grant, InstallationsOf(uid), list_, last_list);
        Standing& known = standings_.emplace(uid, Standing::kInForce).first->second;
        if (standing == Standing::kLowersOnly && known != standing &&
            grant.level != SDCARD_GRANT_NONE) {
            LOG(WARNING) << "uid " << uid << " may no longer be the app that was granted "
                         << GrantLevelName(grant.level) << ", so that raises nothing; if it is, "
                         << "run sdcardctl grant again";
        }
        known = standing;
    }
}

Installations GrantManager::InstallationsOf(uid_t uid) const {
    Installations found;
    for (const auto& [name, package] : list_.packages) {
        if (package.appid != uid % SDCARD_AID_USER_OFFSET) continue;
        const std::string& all = settings_.installations;
        found[name] = InstallationByDirectory(all.empty() ? package.data_dir : JoinPath(all, name),
                                              by_list_);
    }
    return found;
}

Standing GrantManager::StandingOf(uid_t uid) const {
    const auto found = standings_.find(uid);
    return found == standings_.end() ? Standing::kLowersOnly : found->second;
}

// What the uid has without a grant of its own, folders aside.
sdcard_grant GrantManager::ProductLevelOf(uid_t uid) const {
    sdcard_grant level = SDCARD_GRANT_UNSET;
    for (const ProductGrant& grant : product_grants_) {
        const auto package = list_.packages.find(grant.package);
        if (package != list_.packages.end() && grant.folder.empty() &&
            package->second.appid == uid % SDCARD_AID_USER_OFFSET &&
            Applies(grant, package->second)) {
            level = std::max(level, grant.level);
        }
    }
    return level == SDCARD_GRANT_UNSET ? settings_.default_grant : level;
}

void GrantManager::Store() {
    const auto saved = SaveUidGrants(StorePath(), uid_grants_);
    if (!saved.ok() && store_error_.empty()) LOG(WARNING) << saved.error();
    store_error_ = saved.ok() ? "" : saved.error().message();
}

Facts GrantManager::CurrentFacts() const {
    UidGrants grants;
    for (const auto& [uid, grant] : uid_grants_) {
        if (StandingOf(uid) == Standing::kInForce) {
            grants[uid].level = grant.level;
        } else if (StandingOf(uid) == Standing::kLowersOnly) {
            const sdcard_grant usual = ProductLevelOf(uid);
            if (!OnlyRaises(grant.level, usual)) grants[uid].level = std::min(grant.level, usual);
        }
    }
    Facts facts = DeriveFacts(list_.packages, product_grants_, grants, policy_.key());
    facts.insert(fixed_facts_.begin(), fixed_facts_.end());
    return facts;
}

void GrantManager::Apply() {
    grants_in_force_.Save("#" + by_list_.stamp + "\n" + FormatUidGrants(uid_grants_));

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

bool GrantManager::TakesAway(uid_t uid, sdcard_grant level) const {
    const sdcard_grant usual = ProductLevelOf(uid);
    const auto own = uid_grants_.find(uid);
    if (own == uid_grants_.end() || StandingOf(uid) != Standing::kInForce) {
        return level == SDCARD_GRANT_NONE ||
               (own == uid_grants_.end() && level != SDCARD_GRANT_UNSET && level < usual);
    }
    return level == SDCARD_GRANT_UNSET ? OnlyRaises(own->second.level, usual)
                                       : level <= own->second.level;
}

Result<void> GrantManager::Grant(uid_t uid, sdcard_grant level) {
    if (!IsAppUid(uid)) return Error() << "uid " << uid << " is not an app's, so no grant applies";
    if (by_list_.stamp.empty() && level > SDCARD_GRANT_NONE) {
        return Error() << "a grant goes with the uid's packages, and " << settings_.packages_list
                       << " has not been readable yet";
    }

    UidGrants grants = uid_grants_;
    grants[uid] = MakeUidGrant(level, InstallationsOf(uid));
    if (level == SDCARD_GRANT_UNSET) grants.erase(uid);
    const auto saved = SaveUidGrants(StorePath(), grants);
    if (!saved.ok() && !TakesAway(uid, level)) return saved;

    uid_grants_ = std::move(grants);
    standings_[uid] = Standing::kInForce;
    store_error_ = saved.ok() ? "" : saved.error().message();
    Apply();
    if (saved.ok()) return {};
    return Error() << "it is in force, but not stored yet, and the daemon keeps trying: "
                   << store_error_;
}

}  // namespace android::sdcardfs
