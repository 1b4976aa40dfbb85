// SPDX-License-Identifier: Apache-2.0

#include "policy/policy.h"

#include <algorithm>

#include <android-base/logging.h>
#include <sdcard_gate.h>

struct sdcard_env {
    const android::sdcardfs::Facts& facts;
    const android::sdcardfs::Facts& stock_facts;
    gid_t gid;
    std::optional<sdcard_fact> doubted = {};
};

static __u32 sdcard_env_fact(sdcard_env* env, sdcard_fact fact) {
    return android::sdcardfs::ValueOf(
            fact.table < SDCARD_STOCK_GRANTS ? env->facts : env->stock_facts, fact);
}

static void sdcard_env_doubt(sdcard_env* env, sdcard_fact fact) {
    env->doubted = fact;
}

static bool sdcard_env_in_group(sdcard_env* env, __u32 gid) {
    return env->gid == gid;
}

namespace android::sdcardfs {
namespace {

// Any id outside the apps' range would do.
constexpr uint32_t kNobody = SDCARD_AID_NOBODY;

// The value of this fact that allows the least.
uint32_t Least(const sdcard_fact& fact) {
    return fact.table == SDCARD_OWNERS ? kNobody : SDCARD_GRANT_NONE;
}

}  // namespace

Policy::Policy(uid_t daemon_uid, sdcard_grant default_grant, const HashKey& key)
    : config_{.hash_key = {key[0], key[1]},
              .daemon_uid = daemon_uid,
              .default_grant = static_cast<__u8>(default_grant),
              .facts_lost = 0,
              .view = SDCARD_PER_UID,
              .view_flags = SDCARD_ASKS_STOCK} {}

sdcard_config Policy::ConfigFor(sdcard_view view, uint8_t view_flags) const {
    sdcard_config config = config_;
    config.view = view;
    config.view_flags = view_flags;
    return config;
}

std::vector<sdcard_update> Policy::SetFacts(Facts facts) {
    const WriterLock lock(mutex_);
    Facts changed;
    for (const Facts* side : {&facts_, &facts}) {
        for (const auto& [fact, value] : *side) {
            if (ValueOf(facts_, fact) != ValueOf(facts, fact)) changed[fact] = ValueOf(facts, fact);
        }
    }
    facts_ = std::move(facts);

    // Removing a uid's grant exposes the app's and folder grants, so those must be updated first.
    std::vector<sdcard_update> updates;
    for (const auto& [fact, value] : changed) updates.push_back({fact, value, 0});
    const auto phase = [](const sdcard_update& update) {
        if (update.value == Least(update.fact)) return 0;
        return update.fact.table == SDCARD_UID_GRANTS && update.value == 0 ? 2 : 1;
    };
    std::ranges::sort(updates, {}, phase);
    return updates;
}

void Policy::SetStockFact(const sdcard_fact& fact, uint32_t value) {
    const WriterLock lock(mutex_);
    if (value == 0) {
        stock_facts_.erase(fact);
    } else {
        stock_facts_[fact] = value;
    }
}

template <typename Rules>
auto Policy::JudgeAfresh(gid_t gid, const Rules& rules) const {
    std::optional<sdcard_fact> doubted;
    const auto judge = [&] {
        const ReaderLock lock(mutex_);
        sdcard_env env = {facts_, stock_facts_, gid};
        const auto verdict = rules(&env);
        doubted = env.doubted;
        return verdict;
    };
    const auto verdict = judge();
    if (!doubted || !ask_stock_) return verdict;
    ask_stock_(*doubted);
    return judge();
}

sdcard_rule Policy::Judge(const Caller& caller, const Tag& tag, sdcard_need need) const {
    return JudgeAfresh(caller.gid, [&](sdcard_env* env) {
        return sdcard_judge(env, &config_, caller.uid, &tag, need);
    });
}

bool Policy::IsCoveredFolder(const Tag& tag) const {
    const ReaderLock lock(mutex_);
    sdcard_env env = {facts_, stock_facts_, kNoGroup};
    return sdcard_is_shared(sdcard_zone_of(&tag)) && sdcard_covered(&env, &config_, &tag) != 0;
}

std::optional<uid_t> Policy::StockOwnerAt(const Tag& tag) const {
    if (!IsCoveredFolder(tag)) return {};
    const ReaderLock lock(mutex_);
    const uid_t owner = ValueOf(stock_facts_, kStockOwnerFact);
    return owner == 0 ? std::nullopt : std::optional(owner);
}

sdcard_grant Policy::GrantOf(uid_t uid, const Tag& tag) const {
    const ReaderLock lock(mutex_);
    sdcard_env env = {facts_, stock_facts_, kNoGroup};
    return static_cast<sdcard_grant>(sdcard_grant_of(&env, &config_, uid, &tag));
}

std::optional<uid_t> Policy::AppIdOf(const Tag& tag) const {
    if (!sdcard_is_package(sdcard_zone_of(&tag))) return {};
    const ReaderLock lock(mutex_);
    const uint32_t appid = ValueOf(facts_, {tag.id, 0, SDCARD_OWNERS});
    if (appid == 0 || appid == kNobody) return {};
    return appid;
}

sdcard_owner Policy::OwnerOf(const sdcard_config& config, const Tag& tag, mode_t lower_mode) const {
    const ReaderLock lock(mutex_);
    sdcard_env env = {facts_, stock_facts_, kNoGroup};
    return sdcard_view_owner(&env, &config, &tag, lower_mode);
}

int Policy::JudgeGate(const sdcard_config& config, const extfuse_ctx& ctx) const {
    return JudgeAfresh(ctx.gid,
                       [&](sdcard_env* env) { return sdcard_gate_errno(env, &config, &ctx); });
}

int ErrnoOf(sdcard_rule rule, uint32_t opcode) {
    return sdcard_errno(rule, opcode);
}

bool ViewRefuses(const Tag& tag) {
    return sdcard_view_refuses(&tag);
}

Facts DeriveFacts(const Packages& packages, const std::vector<ProductGrant>& product_grants,
                  const UidGrants& uid_grants, const HashKey& key) {
    Facts facts;
    for (const auto& [package, entry] : packages) {
        const uint32_t appid = entry.appid;
        const sdcard_fact fact = {HashName(package, key, true), 0, SDCARD_OWNERS};
        uint32_t& owner = facts.emplace(fact, appid).first->second;
        if (owner != appid) {
            LOG(WARNING) << package << " differs from another app's package only in case, "
                         << "so neither gets the directory";
            owner = kNobody;
        }
    }
    for (const ProductGrant& grant : product_grants) {
        const auto package = packages.find(grant.package);
        if (package == packages.end() || !Applies(grant, package->second)) continue;

        sdcard_fact fact = {0, package->second.appid, SDCARD_APP_GRANTS};
        if (!grant.folder.empty()) {
            fact = {HashName(WithoutAliases(grant.folder), key, true), package->second.appid,
                    SDCARD_FOLDER_GRANTS};
        }
        // Packages that share a uid share the highest of their grants.
        facts[fact] = std::max<uint32_t>(facts[fact], grant.level);
    }
    for (const auto& [uid, grant] : uid_grants) facts[{0, uid, SDCARD_UID_GRANTS}] = grant.level;
    return facts;
}

}  // namespace android::sdcardfs
