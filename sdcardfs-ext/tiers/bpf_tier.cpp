// SPDX-License-Identifier: Apache-2.0

// The bpf tier: ExtFUSE checks every access, and does all that is ordinary in the lower tree by
// itself. bpf_progs/sdcardfsExt.c says what is left for the daemon.

#include <bit>
#include <span>
#include <utility>

#include <android-base/logging.h>

#include "state/shared.h"
#include "tiers/setup.h"

namespace android::sdcardfs {
namespace {

// For the few opens that reach the daemon, none of them an app's. The kernel's own opens of the
// same file use the lower page cache, and exclude any open that would use FUSE's.
class DirectIo final : public DataPath {
  public:
    explicit DirectIo(OpenFiles* open_files) : DataPath(open_files) {}

    ErrnoOr<void> Open(unique_fd fd, FdRegistry::Record open, fuse_file_info* reply) override {
        reply->direct_io = true;
        return open_files_.Add(std::move(fd), open);
    }

    bool gets_writes() const override { return false; }
};

class BoundPrograms final : public Programs {
  public:
    explicit BoundPrograms(const extfuse::Binding& binding) : binding_(binding) {}

    void Update(const std::vector<sdcard_update>& updates) override {
        for (const sdcard_update& update : updates) Send(update);
    }

    // Entries that are in the map are never out of date, since changing one takes no room.
    void Refill(const Facts& facts) override {
        for (const auto& [fact, value] : facts) {
            if (!Send({fact, value, 0})) return;
        }
        Send({{0, 0, SDCARD_ALL_SENT}, 0, 0});
        if (std::exchange(*overflowed_, false)) LOG(INFO) << "the BPF map has all facts again";
    }

    bool overflowed() const override { return *overflowed_; }

    std::string_view State() const override {
        if ((Stats().flags & EXTFUSE_STATS_DETACHED) != 0) return "detached";
        return overflowed() ? "overflowed" : "attached";
    }

    extfuse_stats Stats() const override { return binding_.Stats().value_or(extfuse_stats()); }

  private:
    // Returns false if the map is full.
    bool Send(const sdcard_update& update);

    const extfuse::Binding binding_;
    Shared<bool> overflowed_;
};

bool BoundPrograms::Send(const sdcard_update& update) {
    const auto sent = binding_.Control(std::as_bytes(std::span(&update, 1)));
    // ENOLINK: the programs are detached. The kernel then refuses everyone, so no update matters.
    if (sent.ok() || sent.error() == ENOLINK) return true;

    // Carrying on would leave the programs enforcing rights that have been withdrawn.
    CHECK_EQ(sent.error(), ENOSPC) << "the BPF programs refused an update";
    if (!std::exchange(*overflowed_, true)) {
        LOG(WARNING) << "the BPF map is full; the daemon gives the verdicts that it cannot";
    }
    return false;
}

class BpfTier final : public TierSetup {
  public:
    explicit BpfTier(const TierContext& context) : TierSetup(context) {}

    // On a view the gate makes the same check, but lets any writer set times.
    bool default_permissions() const override { return false; }

    void Negotiate(fuse_conn_info* /*connection*/) override {}

    Result<TierParts> Start(fuse_session* session) override {
        extfuse::BindOptions options;
        options.programs = SDCARD_OPS_NAME;
        options.data = std::bit_cast<decltype(options.data)>(context_.config);
        options.root_fd = context_.lower.root().get();
        options.root_tag = context_.tagger.root();
        options.has_acls = false;
        const auto binding = TRY(extfuse::Binding::Bind(fuse_session_fd(session), options));
        auto opener = MakeBackingInodeOpener(context_, binding);
        return TierParts{
                .checker = MakeGateChecker(context_, binding, opener.get()),
                .opener = std::move(opener),
                .data_path = std::make_unique<DirectIo>(&context_.open_files),
                // The kernel revalidates each entry against the lower dentry, and runs the gate.
                .cache = std::make_unique<ReplyCache>(
                        ReplyCache::Settings{.entry_timeout = ReplyCache::kForever}),
                .programs = std::make_unique<BoundPrograms>(binding),
        };
    }
};

}  // namespace

std::unique_ptr<TierSetup> MakeBpfTier(const TierContext& context) {
    return std::make_unique<BpfTier>(context);
}

}  // namespace android::sdcardfs
