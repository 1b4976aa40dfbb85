// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <compare>
#include <map>
#include <shared_mutex>
#include <vector>

#include <sdcard_policy.h>

#include "policy/grants.h"
#include "policy/names.h"
#include "policy/packages_list.h"

namespace android::sdcardfs {

struct FactOrder {
    bool operator()(const sdcard_fact& a, const sdcard_fact& b) const {
        return std::tie(a.table, a.uid, a.name) < std::tie(b.table, b.uid, b.name);
    }
};
using Facts = std::map<sdcard_fact, uint32_t, FactOrder>;

struct Caller {
    uid_t uid;
    // A request has no list of groups, only this one.
    gid_t gid;
};

// The daemon's instance of the access rules. Any thread may call.
class Policy {
  public:
    Policy(uid_t daemon_uid, sdcard_grant default_grant, const HashKey& key);

    const sdcard_config& config() const { return config_; }
    HashKey key() const { return {config_.hash_key[0], config_.hash_key[1]}; }

    // Replaces the facts, and returns the updates that turn the old into the new. Their order
    // never gives anyone a right that neither set gives.
    std::vector<sdcard_update> SetFacts(Facts facts);

    sdcard_rule Judge(const Caller& caller, const Tag& tag, sdcard_need need) const;
    ErrnoOr<void> Check(const Caller& caller, const Tag& tag, sdcard_need need) const;

    // For what the BPF gate left to the daemon.
    ErrnoOr<void> CheckGate(const extfuse_ctx& ctx) const;

  private:
    const sdcard_config config_;
    mutable std::shared_mutex mutex_;
    Facts facts_;
};

Facts DeriveFacts(const Packages& packages, const std::vector<ProductGrant>& grants,
                  const HashKey& key);

}  // namespace android::sdcardfs
