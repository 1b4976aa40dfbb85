// SPDX-License-Identifier: Apache-2.0

#include "daemon/daemon.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include <android-base/logging.h>
#include <android-base/stringprintf.h>

#include "common/control_socket.h"
#include "common/mount_info.h"
#include "daemon/mount_point.h"
#include "daemon/privileges.h"
#include "daemon/reports.h"
#include "policy/text_file.h"

namespace android::sdcardfs {
namespace {

// Nobody can guess it, and so take the control socket's name first.
std::string NewSourceName() {
    return std::string(kSourcePrefix) + base::StringPrintf("%08x%08x", arc4random(), arc4random());
}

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

void RaiseFileLimit() {
    rlimit limit = {};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0) PLOG(WARNING) << "cannot raise RLIMIT_NOFILE";
}

Result<std::vector<ProductGrant>> LoadGrants(const std::string& path) {
    if (path.empty()) return std::vector<ProductGrant>();
    auto grants = ParseProductGrants(TRY(ReadTextFile(path)));
    if (!grants.ok()) return Error() << path << ": " << grants.error();
    return grants;
}

std::string Absolute(const std::string& path) {
    std::error_code error;
    const std::string absolute = std::filesystem::absolute(path, error);
    return error ? path : absolute;
}

}  // namespace

Daemon::Daemon(Options options)
    : options_(std::move(options)), policy_(options_.uid, options_.default_grant, RandomHashKey()) {
    options_.source = Absolute(options_.source);
    options_.packages_list = Absolute(options_.packages_list);
}

Result<void> Daemon::Start() {
    umask(0);
    RaiseFileLimit();
    signals_ = TRY(CatchStopSignals());
    TRY(DropPrivileges(options_.uid, options_.gid));
    TRY(OpenVolume());
    TRY(Mount());
    LOG(INFO) << "serving " << options_.source << " at " << options_.mount_point
              << " with accel=" << TierName(connection_->tier()) << " (" << connection_->reason()
              << ")";
    return {};
}

Result<void> Daemon::OpenVolume() {
    lower_ = std::make_unique<LowerTree>(TRY(LowerTree::Open(options_.source)));
    grants_ = TRY(LoadGrants(options_.grants));

    std::vector<std::string> folders;
    for (const ProductGrant& grant : grants_) {
        if (!grant.folder.empty()) folders.push_back(grant.folder);
    }
    const Tag root = options_.multi_user ? sdcard_tag(SDCARD_ZONE_ROOT, 0, 0)
                                         : sdcard_tag(SDCARD_ZONE_USER, options_.user, 0);
    tagger_ = std::make_unique<Tagger>(*lower_, root, policy_.key(), std::move(folders));
    return {};
}

Result<void> Daemon::Mount() {
    const MountPoint mount_point = TRY(MountPoint::Claim(options_.mount_point, options_.source));
    options_.mount_point = mount_point.path();

    const FuseMount::Spec spec = {mount_point.path(), NewSourceName(), options_.uid, options_.gid};
    control_ = TRY(ListenForControl(spec.source));
    connection_ = TRY(Connection::Open({*lower_, *tagger_, policy_}, spec, options_.tier));

    // The watch first, so that no change falls between the two.
    if (auto watch = FileWatch::Create(options_.packages_list); watch.ok()) {
        packages_watch_ = *std::move(watch);
    } else {
        LOG(WARNING) << watch.error() << "; changes to the packages will be missed";
    }
    LoadPackages();

    TRY(connection_->Serve());
    struct stat st = {};
    if (stat(spec.path.c_str(), &st) != 0) {
        const int error = errno;
        connection_->Unmount();
        return Error(error) << "the mount at " << spec.path << " does not answer";
    }
    return {};
}

void Daemon::LoadPackages() {
    const auto text = ReadTextFile(options_.packages_list);
    if (!text.ok()) {
        LOG(WARNING) << text.error() << "; keeping the " << packages_.size() << " known packages";
        return;
    }
    PackagesList list = ParsePackagesList(*text);
    for (const std::string& warning : list.warnings) {
        LOG(WARNING) << options_.packages_list << ": " << warning;
    }
    packages_ = std::move(list.packages);
    connection_->Update(policy_.SetFacts(DeriveFacts(packages_, grants_, policy_.key())));
}

Result<void> Daemon::Run() {
    enum : uint8_t { kEnded, kSignal, kPackages, kControl };
    pollfd sources[] = {
            {connection_->session().ended().get(), POLLIN, 0},
            {signals_.get(), POLLIN, 0},
            {packages_watch_ ? packages_watch_->fd().get() : -1, POLLIN, 0},
            {control_.get(), POLLIN, 0},
    };
    Result<void> result;
    while (true) {
        if (TEMP_FAILURE_RETRY(poll(sources, std::size(sources), -1)) < 0) {
            result = Result<void>(ErrnoError() << "poll failed");
            break;
        }
        if (sources[kEnded].revents != 0 || sources[kSignal].revents != 0) break;
        // Whatever woke us, so that an answer to sdcardctl reflects every change before it.
        if (packages_watch_ && packages_watch_->TakeChange()) LoadPackages();
        if (sources[kControl].revents != 0) ServeControl();
    }
    connection_->Unmount();
    return result;
}

void Daemon::ServeControl() {
    const unique_fd client(accept4(control_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    ucred peer = {};
    socklen_t size = sizeof(peer);
    if (client < 0 || getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        !SetControlTimeout(client, 1).ok()) {
        return;
    }

    const auto serve = [&]() -> Result<Json::Value> {
        // Before reading, so that an app cannot make us wait. The counts would tell it about
        // others.
        if (peer.uid >= SDCARD_AID_APP_START && peer.uid != options_.uid) {
            return Error() << "uid " << peer.uid << " may not control this mount";
        }
        return Execute(TRY(ReceiveMessage(client)), peer.uid);
    };
    const Result<Json::Value> result = serve();
    Json::Value reply = result.value_or(Json::Value());
    if (!result.ok()) reply["error"] = result.error().message();
    // Nothing can be done about a client that has gone.
    std::ignore = SendMessage(client, reply);
}

Result<Json::Value> Daemon::Execute(const Json::Value& request, uid_t /*peer*/) {
    const Json::Value& command = request["command"];
    if (command == "status") return StatusReport(options_, *connection_, packages_.size());
    if (command == "stats") return StatsReport(*connection_);
    return Error() << "unknown command " << ToJson(command);
}

}  // namespace android::sdcardfs
