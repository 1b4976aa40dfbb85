// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/fuse.h>

#include "fs/volume.h"
#include "state/node_table.h"
#include "tiers/audit_log.h"
#include "tiers/fuse.h"

namespace android::sdcardfs {

struct Operation {
    fuse_req_t req;
    // What an audit calls it. With kPrecheck, only a refusal is recorded, as a lookup.
    uint32_t opcode;
    sdcard_need need;
};
inline constexpr uint32_t kPrecheck = 0;

// Applies the policy to the requests of one connection. Any thread may call.
//
// With a gate the kernel has judged each request already. On a view without one it judges by the
// owners and modes that Present() gives. Only on a per-uid mount without a gate is it all up to us.
class AccessChecker {
  public:
    // `volume` and `nodes` must outlive this.
    AccessChecker(const Volume& volume, const sdcard_config& config, const NodeTable& nodes)
        : volume_(volume), config_(config), nodes_(nodes) {}

    // Before the first request.
    void TrustGate() { gated_ = true; }
    bool gated() const { return gated_; }
    bool is_view() const { return config_.view != SDCARD_PER_UID; }
    AuditLog& audit_log() { return audit_log_; }

    // Each gives the tag for Present(), which is empty where nothing depends on it.
    ErrnoOr<Tag> TagOf(NodeId id) const;
    ErrnoOr<Tag> Check(const Operation& operation, NodeId id);
    ErrnoOr<Tag> CheckName(const Operation& operation, NodeId parent, const char* name);
    // For a name that is about to be created, after its verdict.
    ErrnoOr<void> CheckSpelling(NodeId parent, const char* name) const;
    // Records an operation on an open file, which needs no check.
    void Note(fuse_req_t req, uint32_t opcode, NodeId id);

    // For what the gate has left to the daemon.
    ErrnoOr<void> CheckGate(const extfuse_ctx& ctx) const;

    // What stat shows for a lower file.
    struct stat Present(struct stat st, const Tag& tag) const;

  private:
    ErrnoOr<Tag> Judge(const Operation& operation, const Tag& tag, NodeId id, const char* name);
    void Record(const Operation& operation, NodeId id, const char* name, int error);

    const Volume& volume_;
    const sdcard_config config_;
    const NodeTable& nodes_;
    bool gated_ = false;
    AuditLog audit_log_;
};

}  // namespace android::sdcardfs
