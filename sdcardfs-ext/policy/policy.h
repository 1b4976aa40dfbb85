// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include <sdcard_policy.h>

#include "policy/grants.h"
#include "policy/names.h"
#include "policy/packages_list.h"
#include "policy/uid_grants.h"
#include "util/mutex.h"

namespace android::sdcardfs {

struct FactOrder {
    bool operator()(const sdcard_fact& a, const sdcard_fact& b) const {
        return std::tie(a.table, a.uid, a.name) < std::tie(b.table, b.uid, b.name);
    }
};
using Facts = std::map<sdcard_fact, uint32_t, FactOrder>;

inline uint32_t ValueOf(const Facts& facts, const sdcard_fact& fact) {
    const auto found = facts.find(fact);
    return found == facts.end() ? 0 : found->second;
}

inline constexpr sdcard_fact kStockOwnerFact = {0, 0, SDCARD_STOCK_OWNER};

inline constexpr gid_t kNoGroup = static_cast<gid_t>(-1);

struct Caller {
    uid_t uid;
    // A FUSE request carries no supplementary groups.
    gid_t gid;
};

// The daemon's instance of the access rules. Any thread may call.
class Policy {
  public:
    Policy(uid_t daemon_uid, sdcard_grant default_grant, const HashKey& key);

    sdcard_config ConfigFor(sdcard_view view, uint8_t view_flags) const;
    HashKey key() const { return {config_.hash_key[0], config_.hash_key[1]}; }

    // Replaces the facts, and returns the updates that turn the old into the new. Those that take
    // everything away come first.
    std::vector<sdcard_update> SetFacts(Facts facts);

    // What comes from MediaProvider is kept apart from those. Zero withdraws it.
    void SetStockFact(const sdcard_fact& fact, uint32_t value);
    // Before a verdict refuses for lack of such a fact, `ask` gets the chance to set it. Call this
    // before there are threads.
    void AskStockWith(std::function<void(const sdcard_fact&)> ask) { ask_stock_ = std::move(ask); }

    // For a per-uid mount. This and JudgeGate() may wait for MediaProvider, so hold no lock.
    sdcard_rule Judge(const Caller& caller, const Tag& tag, sdcard_need need) const;
    // Whether it is in a covered folder of shared storage, where anyone may look names up.
    bool IsCoveredFolder(const Tag& tag) const;
    // MediaProvider's uid, if new files here are to be its own.
    std::optional<uid_t> StockOwnerAt(const Tag& tag) const;
    sdcard_grant GrantOf(uid_t uid, const Tag& tag) const;

    // Of the installed package whose directory has this tag.
    std::optional<uid_t> AppIdOf(const Tag& tag) const;

    // For a view.
    sdcard_owner OwnerOf(const sdcard_config& config, const Tag& tag, mode_t lower_mode) const;

    // For EXTFUSE_ASK_GATE. Zero or a positive errno.
    int JudgeGate(const sdcard_config& config, const extfuse_ctx& ctx) const;

  private:
    template <typename Rules>
    auto JudgeAfresh(gid_t gid, const Rules& rules) const EXCLUDES(mutex_);

    const sdcard_config config_;
    std::function<void(const sdcard_fact&)> ask_stock_;
    mutable SharedMutex mutex_;
    Facts facts_ GUARDED_BY(mutex_);
    Facts stock_facts_ GUARDED_BY(mutex_);
};

// Zero if `rule` allows.
int ErrnoOf(sdcard_rule rule, uint32_t opcode);
bool ViewRefuses(const Tag& tag);

Facts DeriveFacts(const Packages& packages, const std::vector<ProductGrant>& product_grants,
                  const UidGrants& uid_grants, const HashKey& key);

}  // namespace android::sdcardfs
