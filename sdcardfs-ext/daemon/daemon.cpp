// SPDX-License-Identifier: Apache-2.0

#include "daemon/daemon.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <android-base/logging.h>
#include <android-base/strings.h>

#include "daemon/platform.h"
#include "daemon/privileges.h"
#include "daemon/sandbox.h"
#include "daemon/watchdog.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

// No event says that a full BPF map has room again, as it may after another mount ends. So poll.
constexpr std::chrono::milliseconds kRefillInterval = std::chrono::seconds(10);
// Nor that a full disk has.
constexpr std::chrono::milliseconds kStoreInterval = std::chrono::seconds(2);

Result<unique_fd> CatchStopSignals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
    unique_fd fd(signalfd(-1, &signals, SFD_CLOEXEC));
    if (fd < 0 || sigprocmask(SIG_BLOCK, &signals, nullptr) != 0) {
        return ErrnoError() << "cannot catch signals";
    }
    // A write past RLIMIT_FSIZE, or to a closed log, is an error and not the end of the mount.
    for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
    return fd;
}

// Gives the new limit.
size_t RaiseFileLimit() {
    rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit raised = {std::min<rlim_t>(limit.rlim_max, FdRegistry::kMaxDescriptors),
                           limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0) return raised.rlim_cur;
    PLOG(WARNING) << "cannot raise RLIMIT_NOFILE";
    return limit.rlim_cur;
}

Layout LayoutFor(const Options& options, const LowerTree& lower) {
    if (lower.is_fat()) return Layout::kPlain;
    if (options.derive_gid) return Layout::kByGroup;
    return options.per_uid() ? Layout::kByProject : Layout::kPlain;
}

Result<std::string> Absolute(const std::string& path) {
    char cwd[PATH_MAX];
    if (path.starts_with('/')) return path;
    if (getcwd(cwd, sizeof(cwd)) == nullptr) return ErrnoError() << "cannot resolve " << path;
    return std::string(cwd) + "/" + path;
}

}  // namespace

Daemon::Daemon(Options options)
    : options_(std::move(options)),
      policy_(options_.uid, options_.default_grant, RandomHashKey()) {}

Result<int> Daemon::Run(Launcher* launcher) {
    if (const auto ready = SetUp(); !ready.ok()) {
        Unmount();
        if (covers_) covers_->Stop();
        return base::unexpected(ready.error());
    }
    if (launcher != nullptr) Launcher::Detach();

    const bool may_restart = connections_[0]->session().can_resend();
    const auto supervise = [&]() -> Result<int> {
        TRY(EnterSandbox());
        return supervisor_.Run([&] { return Serve(launcher); }, may_restart);
    };
    Result<int> status = supervise();
    Unmount();
    if (covers_) covers_->Stop();
    // The last process may have ended between the two steps of a case-only rename.
    for (const auto& connection : connections_) connection->recovery().SettleChanges();
    return status;
}

Result<void> Daemon::SetUp() {
    umask(0);
    const size_t file_limit = RaiseFileLimit();
    signals_ = TRY(CatchStopSignals());
    AllowUrgentThreads();
    Session::AllowLockedBuffers(options_.per_uid() ? 1 : SDCARD_VIEW_FULL);
    if (!options_.covers.empty()) covers_ = TRY(CoverService::Create(options_));
    TRY(DropPrivileges(options_.uid, options_.gid));
    TRY(ResolvePaths());
    TRY(OpenVolume(file_limit));
    return Mount();
}

// Makes paths absolute: the daemon changes to /, and names its stored grants after the source.
Result<void> Daemon::ResolvePaths() {
    const auto source = FindMount(options_.source);
    if (!source.ok()) return Error() << "cannot use source " << source.error();
    options_.source = source->path;
    options_.packages_list = TRY(Absolute(options_.packages_list));
    if (options_.state_dir.empty()) options_.state_dir = DefaultStateDir(options_.source);
    options_.state_dir = TRY(Absolute(options_.state_dir));

    const auto state = FindMount(options_.state_dir);
    if (options_.per_uid() &&
        IsWithin(state.ok() ? state->path : options_.state_dir, options_.source)) {
        return Error() << "apps could reach " << options_.state_dir
                       << ", which is inside the source; choose another --state-dir";
    }
    return {};
}

Result<void> Daemon::LoadGrants() {
    const GrantManager::Settings settings = {
            .packages_list = options_.packages_list,
            .product_grants = options_.grants,
            .state_dir = options_.state_dir,
            .source = options_.source,
            .user = options_.user,
            .per_uid = options_.per_uid(),
            .default_grant = options_.default_grant,
            .installations = kInstallationsDir,
    };
    grants_.emplace(settings, &policy_, [this](const std::vector<sdcard_update>& updates) {
        for (const auto& connection : connections_) connection->programs().Update(updates);
        if (!options_.per_uid() && !updates.empty()) volume_->cache_keeper.OwnersChanged();
        // If the map had overflowed, this change may have made all facts fit, so try at once.
        next_refill_ = {};
    });
    TRY(grants_->Load());
    if (!covers_) return {};
    // No error, since a product has one file of grants for all its lists of covers.
    for (const auto& slip : FindUncoveredGrants(grants_->product_grants(), covers_->folders())) {
        LOG(WARNING) << options_.grants << ": " << slip << " on this volume";
    }
    return {};
}

Result<void> Daemon::OpenVolume(size_t file_limit) {
    TRY(LoadGrants());
    TRY(AwaitStorageLayout(options_.source));

    LowerTree lower = TRY(LowerTree::Open(options_.source));
    std::vector<std::string> folders = covers_ ? covers_->TopFolders() : std::vector<std::string>();
    std::ranges::copy(grants_->GrantedFolders(), std::back_inserter(folders));
    const Volume::Settings settings = {
            .root = options_.multi_user() ? sdcard_tag(SDCARD_ZONE_ROOT, 0, 0)
                                          : sdcard_tag(SDCARD_ZONE_USER, options_.user, 0),
            .named_folders = std::move(folders),
            .quotas = {LayoutFor(options_, lower), options_.uid, options_.gid, options_.per_uid()},
            .shares_obb = options_.shares_obb(),
            .file_limit = file_limit,
            .source = options_.source,
            .state_dir = options_.state_dir,
    };
    volume_.emplace(std::move(lower), policy_, settings);
    volume_->detours.FinishAll();
    if (options_.shares_obb() &&
        mkdirat(volume_->lower.root().get(), SharedObb::kName, kLowerDirectoryMode) != 0 &&
        errno != EEXIST) {
        return ErrnoError() << "cannot create " << options_.source << "/" << SharedObb::kName;
    }
    return {};
}

Result<void> Daemon::Mount() {
    mount_points_ = TRY(ClaimMountPoints(options_));

    const AccelSwitch accel = ReadAccelSwitch();
    const TierChoice choice = {options_.tier, TierCap(accel), accel.property};
    if (choice.cap == Tier::kBpf && choice.exactly.value_or(Tier::kBpf) == Tier::kBpf) {
        AwaitPrograms();
    }
    const bool asks_stock = covers_ && covers_->asks_stock();
    const uint8_t flags = options_.view_flags | (asks_stock ? SDCARD_ASKS_STOCK : 0) |
                          (options_.shares_obb() ? SDCARD_SHARES_OBB : 0) |
                          static_cast<uint8_t>(LayoutFor(options_, volume_->lower));
    for (const MountPoint& point : mount_points_) {
        const Connection::Spec spec = {point.path(), options_.uid, options_.gid,
                                       policy_.ConfigFor(point.view(), flags),
                                       covers_ && !covers_->TopFolders().empty()};
        connections_.push_back(TRY(Connection::Open(&*volume_, spec, choice)));
    }
    grants_->Start(covers_ ? TRY(covers_->Join(&*volume_, &policy_, connections_[0].get()))
                           : Facts());

    // In this order, because vold waits only for the last view to appear.
    for (const auto& connection : connections_) TRY(connection->Attach());
    for (MountPoint& point : mount_points_) point.EndClaim();
    return {};
}

void Daemon::Unmount() {
    if (covers_) covers_->Remove();
    for (const auto& connection : connections_) connection->Unmount();
}

Result<void> Daemon::Serve(Launcher* launcher) {
    const auto serve = [&]() -> Result<void> {
        TRY(supervisor_.restarts() == 0 ? Guard() : Resume());
        RecordRefusals();
        TRY(volume_->cache_keeper.Start());
        for (const auto& connection : connections_) TRY(connection->StartServing());
        if (supervisor_.restarts() == 0) {
            TRY(Announce(launcher));
        } else if (covers_) {
            TRY(covers_->Keep(false));
        }
        return ServeEvents();
    };
    Result<void> served = serve();
    supervisor_.NoteStopping();
    // After an error there may be no threads.
    if (served.ok()) {
        for (const auto& connection : connections_) connection->Finish();
    }
    // Unmounting can send requests, so do it while our threads still answer them.
    Unmount();
    return served;
}

Result<void> Daemon::Guard() const {
    std::vector<WatchedMount> mounts;
    for (const auto& connection : connections_) {
        if (connection->invalidates())
            mounts.push_back({connection->spec().path, connection->source()});
    }
    if (mounts.empty()) return {};
    return StartWatchdog(supervisor_.pid(), mounts);
}

// Finishes for every connection before any is served, since the views share the lower tree.
Result<void> Daemon::Resume() {
    for (const auto& connection : connections_) connection->recovery().SettleChanges();
    TRY(supervisor_.CloseLeftovers(volume_->registry.Descriptors()));
    TRY(Guard());
    TRY(grants_->Resume());
    const Facts facts = grants_->CurrentFacts();
    for (const auto& connection : connections_) {
        // The last process may have died after the map overflowed, and before it recorded that.
        connection->programs().Refill(facts);
        connection->recovery().ResumeOpenFiles();
        TRY(connection->session().Resend());
    }
    return {};
}

void Daemon::RecordRefusals() {
    for (const auto& connection : connections_) {
        const auto log = RefusalLog::Start(&connection->checker());
        if (!log.ok()) LOG(WARNING) << "cannot record refusals: " << strerror(log.error());
        refusals_.push_back(log.value_or(nullptr));
    }
}

Result<void> Daemon::Announce(Launcher* launcher) {
    std::vector<std::string> paths;
    for (const auto& connection : connections_) {
        TRY(connection->Probe());
        paths.push_back(connection->spec().path);
    }
    if (covers_) TRY(covers_->Keep(true));

    LOG(INFO) << "serving " << options_.source << " at " << base::Join(paths, ", ")
              << " with accel=" << TierName(connections_[0]->tier()) << " ("
              << connections_[0]->reason() << ")";
    if (launcher != nullptr) launcher->Release();
    supervisor_.NoteServing();
    return {};
}

int Daemon::RefillIfDue() {
    const auto overflowed = [](const auto& each) { return each->programs().overflowed(); };
    if (std::ranges::none_of(connections_, overflowed)) return -1;

    if (std::chrono::steady_clock::now() >= next_refill_) {
        const Facts facts = grants_->CurrentFacts();
        for (const auto& connection : connections_) {
            if (overflowed(connection)) connection->programs().Refill(facts);
        }
        next_refill_ = std::chrono::steady_clock::now() + kRefillInterval;
    }
    return kRefillInterval.count();
}

DaemonStatus Daemon::Status() const {
    return {.source = options_.source,
            .label = options_.label,
            .default_grant = options_.default_grant,
            .supervisor_pid = supervisor_.pid(),
            .restarts = supervisor_.restarts(),
            .covers = covers_ ? covers_->States() : std::vector<CoverState>(),
            .covers_restored = covers_ ? covers_->restored() : 0,
            .uses_projects = LayoutFor(options_, volume_->lower) == Layout::kByProject};
}

Result<void> Daemon::ServeEvents() {
    std::vector<pollfd> fds = {{signals_.get(), POLLIN, 0},
                               {grants_->fd(), POLLIN, 0},
                               {covers_ ? covers_->lifeline() : -1, 0, 0}};
    const size_t first_connection = fds.size();
    for (const auto& connection : connections_) {
        fds.push_back({connection->session().ended().get(), POLLIN, 0});
        fds.push_back({connection->control().get(), POLLIN, 0});
    }

    for (size_t running = connections_.size(); running != 0;) {
        const int refill = RefillIfDue();
        const int timeout = grants_->store_error().empty() ? refill : kStoreInterval.count();
        if (TEMP_FAILURE_RETRY(poll(fds.data(), fds.size(), timeout)) < 0) {
            return ErrnoError() << "poll failed";
        }
        grants_->Refresh();
        if (fds[0].revents != 0) break;
        // Nobody is left who could start another, and MediaProvider can serve the folders.
        if (fds[2].revents != 0) return Error() << "the prober has died";

        for (size_t i = 0; i < connections_.size(); i++) {
            pollfd& ended = fds[first_connection + 2 * i];
            if (ended.revents != 0) {
                ended.fd = -1;
                running--;
            }
            if (fds[first_connection + 2 * i + 1].revents != 0) {
                ServeControl({*volume_, *grants_, *connections_[i], refusals_[i].get(),
                              [this] { return Status(); }});
            }
        }
    }
    return {};
}

}  // namespace android::sdcardfs
