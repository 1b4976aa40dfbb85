// SPDX-License-Identifier: Apache-2.0

// From the sources to a mount that is served, with or without ExtFUSE.

#include <extfuse/session.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/securebits.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <iostream>
#include <memory>

#include "server.h"

// After server.h, which picks the version of libfuse's API.
#include <extfuse/libfuse.h>
#include <extfuse/mirror_abi.h>
#include <extfuse/mount.h>

namespace android::extfuse {
namespace {

using base::ErrnoError;
using base::Error;
using base::Result;
using base::unexpected;

constexpr uint32_t kDefaultTimeout = 1;

Result<void> PrepareProcess() {
    // Otherwise taking a caller's uid for a create would cost the thread its capabilities, and the
    // lower file system would judge the caller again, without its supplementary groups.
    if (prctl(PR_SET_SECUREBITS, prctl(PR_GET_SECUREBITS) | SECBIT_NO_SETUID_FIXUP) != 0 ||
        setgroups(0, nullptr) != 0) {
        return ErrnoError() << "only root can mount";
    }
    // Each node holds a descriptor. Failing that many, take what the hard limit allows.
    rlimit files = {1 << 20, 1 << 20};
    if (setrlimit(RLIMIT_NOFILE, &files) != 0 && getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    return {};
}

// A copy of the source's mount without those below it. The kernel follows none in a backing tree,
// and one of them may be ours.
Result<File> OpenSource(const Source& source, size_t index) {
    File root = {
            base::unique_fd(static_cast<int>(syscall(__NR_open_tree, AT_FDCWD, source.path.c_str(),
                                                     OPEN_TREE_CLONE | O_CLOEXEC))),
            index};
    struct stat st;
    if (root.fd < 0 || fstat(root.fd.get(), &st) != 0) {
        return ErrnoError() << "cannot open " << source.path;
    }
    if (!S_ISDIR(st.st_mode)) return Error() << source.path << " is not a directory";

    mount_attr read_only = {};
    read_only.attr_set = MOUNT_ATTR_RDONLY;
    if (source.read_only && syscall(__NR_mount_setattr, root.fd.get(), "", AT_EMPTY_PATH,
                                    &read_only, sizeof(read_only)) != 0) {
        return ErrnoError() << "cannot make " << source.path << " read-only";
    }
    return root;
}

// The mount allows no more than the mount of each source does, but it is writable if any is.
Result<uint32_t> MountAttributes(const std::vector<File>& roots) {
    uint32_t attributes = MOUNT_ATTR_RDONLY;
    for (const File& root : roots) {
        struct statvfs st;
        if (fstatvfs(root.fd.get(), &st) != 0)
            return ErrnoError() << "cannot read a source's flags";
        if ((st.f_flag & ST_RDONLY) == 0) attributes &= ~MOUNT_ATTR_RDONLY;
        if ((st.f_flag & ST_NOSUID) != 0) attributes |= MOUNT_ATTR_NOSUID;
        if ((st.f_flag & ST_NODEV) != 0) attributes |= MOUNT_ATTR_NODEV;
        if ((st.f_flag & ST_NOEXEC) != 0) attributes |= MOUNT_ATTR_NOEXEC;
    }
    return attributes;
}

}  // namespace

// One connection. FUSE_INIT differs with the acceleration, so a fallback takes a new one.
class Session {
  public:
    static Result<void> OpenSources(MirrorFs& hooks, const std::vector<Source>& sources);

    Session(MirrorFs& hooks, Settings settings) : hooks_(hooks), settings_(std::move(settings)) {
        settings_.timeout = settings_.timeout.value_or(kDefaultTimeout);
        if (settings_.config.empty()) settings_.config = is_plain() ? "plain" : "extfuse";
    }

    // After an error, kernel_declined() says whether plain FUSE may work.
    Result<void> Connect();
    bool kernel_declined() const { return kernel_declined_; }

    Result<void> AttachAndServe();

  private:
    bool is_plain() const { return settings_.acceleration == Acceleration::kNone; }
    Result<void> LoadAndBind();
    Result<void> Loop();

    MirrorFs& hooks_;
    Settings settings_;
    bool kernel_declined_ = false;
    // They must outlive the mount.
    std::optional<PrivatePrograms> programs_;
    std::optional<Server> server_;
    std::optional<Mount> mount_;
    std::unique_ptr<fuse_session, decltype(&fuse_session_destroy)> fuse_ = {nullptr,
                                                                            fuse_session_destroy};
};

Result<void> Session::OpenSources(MirrorFs& hooks, const std::vector<Source>& sources) {
    if (sources.empty() || sources.size() > EXTFUSE_MAX_LAYERS) {
        return Error() << "a mount takes from 1 to " << EXTFUSE_MAX_LAYERS << " sources";
    }
    hooks.roots_.clear();
    for (const Source& source : sources) {
        auto root = OpenSource(source, hooks.roots_.size());
        if (!root.ok()) return unexpected(root.error());
        hooks.roots_.push_back(std::move(*root));
    }
    return {};
}

Result<void> Session::Connect() {
    auto root = hooks_.roots().front().Child(".");
    const auto root_stat = root.ok() ? root->Stat() : unexpected(root.error());
    if (!root_stat.ok()) {
        return Error(root_stat.error()) << "cannot open " << settings_.sources.front().path;
    }
    server_.emplace(hooks_, settings_, std::move(*root), *root_stat);

    auto mount = Mount::Create(
            {.source = settings_.name, .subtype = settings_.name, .default_permissions = true});
    if (!mount.ok()) return unexpected(mount.error());
    mount_ = std::move(*mount);

    char* argv[] = {settings_.name.data()};
    fuse_args args = FUSE_ARGS_INIT(1, argv);
    const fuse_lowlevel_ops operations = Server::Operations();
    fuse_.reset(fuse_session_new(&args, &operations, sizeof(operations), &*server_));
    fuse_opt_free_args(&args);
    if (!fuse_) return Error() << "cannot create a FUSE session";

    // libfuse would cut reads down to the size of the writes. Without the flag they have up to 32
    // pages, as in the papers.
    auto answered = AnswerInit(fuse_.get(), mount_->device(), FUSE_MAX_PAGES);
    return !answered.ok() || is_plain() ? answered : LoadAndBind();
}

Result<void> Session::LoadAndBind() {
    kernel_declined_ = !HasExtFuse(mount_->device());
    if (kernel_declined_) return Error() << "the kernel has no ExtFUSE";

    auto programs = PrivatePrograms::Load(settings_.bpf_object, settings_.map_sizes);
    if (!programs.ok()) return unexpected(programs.error());
    programs_ = std::move(*programs);

    BindOptions bind = {.programs = programs_->name()};
    bind.data[EXTFUSE_MIRROR_DATA] = settings_.data;
    if (settings_.acceleration == Acceleration::kBackingInodes) {
        bind.data[EXTFUSE_MIRROR_BACKED] = 1;
        bind.data[EXTFUSE_MIRROR_TIMEOUT] = *settings_.timeout;
        bind.root_fd = hooks_.roots().front().fd.get();
        // There is no gate, so every file can inherit the root's tag.
        bind.root_tag.flags = EXTFUSE_TAG_INHERIT;
        bind.checks_shown = settings_.own_permissions;
        for (const File& root : std::span(hooks_.roots()).subspan(1)) {
            bind.layer_fds.push_back(root.fd.get());
        }
        bind.layer_timeout = std::chrono::seconds(*settings_.timeout);
    }
    const auto binding = Binding::Bind(mount_->device(), bind);
    kernel_declined_ = !binding.ok();
    if (!binding.ok()) return unexpected(binding.error());

    server_->SetBinding(*binding);
    return hooks_.Bound(*binding);
}

Result<void> Session::Loop() {
    if (fuse_daemonize(settings_.foreground) != 0) return Error() << "cannot become a daemon";
    hooks_.Start();
    // A positive result is the signal that ended the loop.
    const int result = settings_.concurrent ? fuse_session_loop_mt(fuse_.get(), nullptr)
                                            : fuse_session_loop(fuse_.get());
    // First, so that the kernel does nothing more by itself.
    mount_->Detach();
    hooks_.Stop();
    if (result < 0) return Error(-result) << "cannot read requests";
    return {};
}

Result<void> Session::AttachAndServe() {
    const auto attributes = MountAttributes(hooks_.roots());
    if (!attributes.ok()) return unexpected(attributes.error());
    if (fuse_set_signal_handlers(fuse_.get()) != 0) return Error() << "cannot handle signals";

    auto result = mount_->Attach(settings_.mount_point, *attributes | settings_.mount_attributes);
    if (result.ok()) result = Loop();
    mount_->Detach();
    fuse_remove_signal_handlers(fuse_.get());
    return result;
}

Result<void> Serve(MirrorFs& file_system, const Settings& settings) {
    if (settings.acceleration == Acceleration::kCaches &&
        (settings.own_permissions || settings.sources.size() > 1)) {
        return Error() << "the caches are for one source, with its own owners and modes";
    }
    if (auto prepared = PrepareProcess(); !prepared.ok()) return prepared;
    if (auto opened = Session::OpenSources(file_system, settings.sources); !opened.ok()) {
        return opened;
    }

    std::optional<Session> session(std::in_place, file_system, settings);
    auto connected = session->Connect();
    if (session->kernel_declined() && !settings.acceleration_required) {
        std::cerr << settings.name << ": " << connected.error() << "; using plain FUSE\n";
        Settings plain = settings;
        plain.acceleration = Acceleration::kNone;
        plain.config.clear();
        connected = session.emplace(file_system, std::move(plain)).Connect();
    }
    return connected.ok() ? session->AttachAndServe() : connected;
}

}  // namespace android::extfuse
