// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <optional>
#include <string>

#include <extfuse/mount.h>

#include "fs/file_system.h"
#include "server/session.h"

namespace android::sdcardfs {

struct TierChoice {
    // If unset, the best that the kernel offers.
    std::optional<Tier> exactly;
    // The best that the property `capped_by` allows.
    Tier cap = Tier::kBpf;
    std::string capped_by = {};
};

// One FUSE connection: its mount, session, node table, tier and operations.
class Connection {
  public:
    struct Spec {
        // Absolute, and free of symbolic links.
        std::string path;
        uid_t uid;
        gid_t gid;
        sdcard_config config;
        // See TierContext.
        bool covers_folders;
    };

    // Nothing is mounted yet. `volume` must outlive the result.
    static Result<std::unique_ptr<Connection>> Open(Volume* volume, const Spec& spec,
                                                    const TierChoice& choice);
    ~Connection() { Unmount(); }

    // From this call on, the object must live as long as the process.
    Result<void> Attach();
    Result<void> StartServing();
    // Returns once the mount answers a stat().
    Result<void> Probe() const;
    void Unmount();
    // Has the kernel write back what only it has. Call while serving.
    void Finish() const { parts_.data_path->Finish(); }
    // See NodeOpener::Fix(). The kernel must be holding the directory at `path`, as it is spelt.
    ErrnoOr<void> Fix(const std::string& path) const;

    const Spec& spec() const { return spec_; }
    // The source in the mount table, and the name of the socket control().
    const std::string& source() const { return source_; }
    borrowed_fd control() const { return control_; }

    // For reports: the tier, and why it was chosen.
    Tier tier() const { return tier_; }
    const std::string& reason() const { return reason_; }
    // Whether it has the kernel drop pages or entries, which can wait for a request.
    bool invalidates() const {
        return parts_.data_path->uses_page_cache() || parts_.cache->drops_entries();
    }
    size_t node_count() const { return nodes_.size(); }

    Session& session() const { return *session_; }
    const Recovery& recovery() const { return file_system_->recovery; }
    AccessChecker& checker() const { return *parts_.checker; }
    Programs& programs() const { return *parts_.programs; }

  private:
    Connection(Volume* volume, Spec spec, Tier tier);

    TierContext Context();
    // Up to the reply to FUSE_INIT. No other tier would do better after an error here.
    Result<void> Negotiate(TierSetup* setup);
    Result<void> StartTier(TierSetup* setup);

    Volume& volume_;
    const Spec spec_;
    const Tier tier_;
    const std::string source_;
    std::string reason_;
    unique_fd control_;
    std::optional<extfuse::Mount> mount_;
    std::unique_ptr<Session> session_;
    NodeTable nodes_;
    OpenFiles open_files_;
    TierParts parts_;
    std::optional<FileSystem> file_system_;
};

}  // namespace android::sdcardfs
