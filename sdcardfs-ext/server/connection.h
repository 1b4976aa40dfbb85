// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/fuse_mount.h"
#include "server/session.h"

namespace android::sdcardfs {

struct TierChoice {
    // If unset, the best that can be had.
    std::optional<Tier> exactly;
    // The best that the system property allows.
    Tier cap = Tier::kBpf;
};

// One FUSE connection, in the tier that could be had for it.
class Connection {
  public:
    struct Spec {
        std::string path;
        uid_t uid;
        gid_t gid;
        sdcard_config config;
    };

    // Nothing is mounted yet. `volume` must outlive the result.
    static Result<std::unique_ptr<Connection>> Open(const Volume& volume, const Spec& spec,
                                                    const TierChoice& choice);

    // Gives the programs, if there are any, their facts. They have them when this returns.
    void Update(const std::vector<sdcard_update>& updates);
    // Sends every fact again. If all fit, the programs give every verdict themselves once more.
    void Refill(const Facts& facts);

    // From this call on, the object must live as long as the process.
    Result<void> Attach() { return mount_->Attach(); }
    // Returns once the mount answers.
    Result<void> Probe() const;
    void Unmount() { mount_->Detach(); }

    const Spec& spec() const { return spec_; }
    // In the mount table, and the name of control().
    const std::string& source() const { return source_; }
    borrowed_fd control() const { return control_; }

    Tier tier() const { return tier_; }
    // Why it is this tier.
    const std::string& reason() const { return reason_; }
    // Whether the programs lack facts, and leave some verdicts to the daemon.
    bool overflowed() const { return *overflowed_; }
    Session& session() const { return *session_; }
    FileSystem& file_system() const { return *file_system_; }
    // Unset below the bpf tier.
    const std::optional<extfuse::Binding>& binding() const { return binding_; }

  private:
    Connection(Spec spec, Tier tier);

    Result<void> SetUp(const Volume& volume);
    Result<void> Accelerate(const Volume& volume);
    // Returns false if the programs have no room for it.
    bool Send(const sdcard_update& update);

    const Spec spec_;
    const Tier tier_;
    const std::string source_;
    std::string reason_;
    Shared<bool> overflowed_;
    unique_fd control_;
    std::unique_ptr<FuseMount> mount_;
    std::unique_ptr<FileSystem> file_system_;
    std::unique_ptr<Session> session_;
    std::optional<extfuse::Binding> binding_;
};

}  // namespace android::sdcardfs
