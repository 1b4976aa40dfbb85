// SPDX-License-Identifier: Apache-2.0

#include "policy/policy.h"

#include <algorithm>
#include <mutex>

#include <android-base/logging.h>
#include <sdcard_rules.h>

struct sdcard_env {
    const android::sdcardfs::Facts& facts;
    gid_t gid;
};

static __u32 sdcard_env_fact(sdcard_env* env, sdcard_fact fact) {
    const auto found = env->facts.find(fact);
    return found == env->facts.end() ? 0 : found->second;
}

static bool sdcard_env_in_group(sdcard_env* env, __u32 gid) {
    return env->gid == gid;
}

namespace android::sdcardfs {
namespace {

// Any id outside the apps' range would do.
constexpr uint32_t kNobody = 9999;

uint32_t ValueOf(const Facts& facts, const sdcard_fact& fact) {
    const auto found = facts.find(fact);
    return found == facts.end() ? 0 : found->second;
}

// The value that gives the least, for a fact that is about to change.
uint32_t Least(const sdcard_fact& fact) {
    return fact.table == SDCARD_OWNERS ? kNobody : SDCARD_GRANT_NONE;
}

}  // namespace

Policy::Policy(uid_t daemon_uid, sdcard_grant default_grant, const HashKey& key)
    : config_{.hash_key = {key[0], key[1]},
              .daemon_uid = daemon_uid,
              .default_grant = static_cast<__u8>(default_grant),
              .facts_lost = 0,
              .padding = {}} {}

std::vector<sdcard_update> Policy::SetFacts(Facts facts) {
    const std::unique_lock lock(mutex_);
    Facts changed;
    for (const Facts* side : {&facts_, &facts}) {
        for (const auto& [fact, value] : *side) {
            if (ValueOf(facts_, fact) != ValueOf(facts, fact)) changed[fact] = ValueOf(facts, fact);
        }
    }
    facts_ = std::move(facts);

    // Withdrawing an override uncovers what is below it, so that must be up to date by then.
    std::vector<sdcard_update> updates;
    for (const auto& [fact, value] : changed) updates.push_back({fact, value, 0});
    const auto phase = [](const sdcard_update& update) {
        if (update.value == Least(update.fact)) return 0;
        return update.fact.table == SDCARD_UID_GRANTS && update.value == 0 ? 2 : 1;
    };
    std::ranges::sort(updates, {}, phase);
    return updates;
}

sdcard_rule Policy::Judge(const Caller& caller, const Tag& tag, sdcard_need need) const {
    const std::shared_lock lock(mutex_);
    sdcard_env env = {facts_, caller.gid};
    return sdcard_judge(&env, &config_, caller.uid, &tag, need);
}

ErrnoOr<void> Policy::Check(const Caller& caller, const Tag& tag, sdcard_need need) const {
    if (const int error = sdcard_errno(Judge(caller, tag, need))) return Fail(error);
    return {};
}

ErrnoOr<void> Policy::CheckGate(const extfuse_ctx& ctx) const {
    if (sdcard_gate_is_open(&ctx)) return {};
    return Check({ctx.uid, ctx.gid}, ctx.tag, sdcard_gate_need(&ctx));
}

Facts DeriveFacts(const Packages& packages, const std::vector<ProductGrant>& grants,
                  const HashKey& key) {
    Facts facts;
    for (const auto& [package, appid] : packages) {
        const sdcard_fact fact = {HashName(package, key, true), 0, SDCARD_OWNERS};
        uint32_t& owner = facts.emplace(fact, appid).first->second;
        if (owner != appid) {
            LOG(WARNING) << package << " differs from another app's package only in case, "
                         << "so neither gets the directory";
            owner = kNobody;
        }
    }
    for (const ProductGrant& grant : grants) {
        const auto package = packages.find(grant.package);
        if (package == packages.end()) continue;

        sdcard_fact fact = {0, package->second, SDCARD_APP_GRANTS};
        if (!grant.folder.empty()) {
            fact = {HashName(grant.folder, key, true), package->second, SDCARD_FOLDER_GRANTS};
        }
        // Packages that share a uid share the highest of their grants.
        facts[fact] = std::max<uint32_t>(facts[fact], grant.level);
    }
    return facts;
}

}  // namespace android::sdcardfs
