// SPDX-License-Identifier: Apache-2.0

#include <fcntl.h>
#include <getopt.h>
#include <linux/securebits.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <vector>

#include <android-base/file.h>
#include <android-base/parseint.h>

#include "bpf/stackfs.h"
#include "file_system.h"
#include "stats.h"

// After file_system.h, which picks the version of libfuse's API.
#include <extfuse/libfuse.h>
#include <extfuse/loader.h>
#include <extfuse/mount.h>

namespace android::stackfs {
namespace {

using base::ErrnoError;
using base::Error;
using base::Result;

constexpr char kUsage[] = R"(usage: stackfs [OPTION]... SOURCE MOUNTPOINT
       stackfs --stats MOUNTPOINT

Mirrors SOURCE at MOUNTPOINT until that is unmounted, or prints a mount's request counts as JSON.

  --config=NAME      base, opt, mdopt or allopt (the default); the last two need ExtFUSE
  --timeout=SECONDS  how long a change in SOURCE may go unnoticed (default: 1); not for mdopt
  --bpf-object=FILE  default: ../etc/bpf/stackfs.bpf from this program
  --foreground       do not return once mounted
)";

constexpr uint32_t kDefaultTimeout = 1;

struct Options {
    Config config = Config::kAllOpt;
    std::optional<uint32_t> timeout;
    std::string bpf_object = base::GetExecutableDirectory() + "/../etc/bpf/stackfs.bpf";
    bool foreground = false;
    bool stats = false;
    bool help = false;
    std::vector<std::string> paths;
};

constexpr option kOptions[] = {
        {"config", required_argument, nullptr, 'c'},
        {"timeout", required_argument, nullptr, 't'},
        {"bpf-object", required_argument, nullptr, 'b'},
        {"foreground", no_argument, nullptr, 'f'},
        {"stats", no_argument, nullptr, 's'},
        {"help", no_argument, nullptr, 'h'},
        {},
};

Result<Options> ParseArguments(int argc, char** argv) {
    Options options;
    opterr = 0;
    // The leading dash keeps the arguments in order, and gives each operand as code 1.
    for (int at = optind, code = 0; (code = getopt_long(argc, argv, "-:", kOptions, nullptr)) != -1;
         at = optind) {
        switch (code) {
            case 1:
                options.paths.emplace_back(optarg);
                break;
            case 'c': {
                const auto* name = std::ranges::find(kConfigNames, std::string_view(optarg));
                if (name == std::end(kConfigNames)) {
                    return Error() << "there is no configuration called '" << optarg << "'";
                }
                options.config = static_cast<Config>(name - kConfigNames);
                break;
            }
            case 't':
                if (!base::ParseUint(optarg, &options.timeout.emplace())) {
                    return Error() << "--timeout needs whole seconds, not '" << optarg << "'";
                }
                break;
            case 'b':
                options.bpf_object = optarg;
                break;
            case 'f':
                options.foreground = true;
                break;
            case 's':
                options.stats = true;
                break;
            case 'h':
                options.help = true;
                return options;
            case ':':
                return Error() << argv[at] << " needs a value";
            default:
                return Error() << "unknown option '" << argv[at] << "'";
        }
    }
    options.paths.insert(options.paths.end(), argv + optind, argv + argc);
    if (options.stats && argc != 3) return Error() << "--stats takes one MOUNTPOINT";
    if (options.paths.size() != (options.stats ? 1 : 2)) {
        return Error() << (options.stats ? "no MOUNTPOINT given" : "give SOURCE and MOUNTPOINT");
    }
    if (options.timeout && options.config == Config::kMdOpt) {
        return Error() << "mdopt has no --timeout: it caches until a change through the mount";
    }
    return options;
}

Result<void> PrepareProcess() {
    // Otherwise taking a caller's uid for a create would cost the thread its capabilities, and the
    // lower file system would judge the caller again, without its supplementary groups.
    if (prctl(PR_SET_SECUREBITS, prctl(PR_GET_SECUREBITS) | SECBIT_NO_SETUID_FIXUP) != 0) {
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

// The mount allows no more than the source's does.
uint32_t MountAttributes(const struct statvfs& source) {
    return ((source.f_flag & ST_RDONLY) != 0 ? MOUNT_ATTR_RDONLY : 0) |
           ((source.f_flag & ST_NOSUID) != 0 ? MOUNT_ATTR_NOSUID : 0) |
           ((source.f_flag & ST_NODEV) != 0 ? MOUNT_ATTR_NODEV : 0) |
           ((source.f_flag & ST_NOEXEC) != 0 ? MOUNT_ATTR_NOEXEC : 0);
}

// The programs must outlive the mount.
Result<extfuse::PrivatePrograms> LoadAndBind(const Options& options, const extfuse::Mount& mount,
                                             FileSystem* file_system) {
    extfuse::BindOptions bind;
    extfuse::MapSizes map_sizes;
    if (options.config == Config::kAllOpt) {
        bind.root_fd = file_system->root().get();
        // stackfs has no gate, so every file can inherit the root's tag.
        bind.root_tag.flags = EXTFUSE_TAG_INHERIT;
        bind.data[STACKFS_BACKED] = 1;
        bind.data[STACKFS_TIMEOUT] = options.timeout.value_or(kDefaultTimeout);
        // Backing inodes take the place of the caches.
        map_sizes = {{"attrs", 1}, {"xattrs", 1}};
    }
    auto programs = extfuse::PrivatePrograms::Load(options.bpf_object, map_sizes);
    if (!programs.ok()) return programs;

    bind.programs = programs->name();
    const auto binding = extfuse::Binding::Bind(mount.device(), bind);
    if (!binding.ok()) return base::unexpected(binding.error());
    file_system->SetBinding(*binding);
    return programs;
}

Result<void> Serve(const Options& options, fuse_session* session) {
    if (fuse_daemonize(options.foreground) != 0) return Error() << "cannot become a daemon";
    // A positive result is the signal that ended the loop.
    const int result = options.config == Config::kBase ? fuse_session_loop(session)
                                                       : fuse_session_loop_mt(session, nullptr);
    if (result < 0) return Error(-result) << "cannot read requests";
    return {};
}

Result<void> MountAndServe(const Options& options) {
    if (auto prepared = PrepareProcess(); !prepared.ok()) return prepared;

    // A copy of the source's mount without those below it. The kernel follows none in a backing
    // tree, and one of them may be ours.
    const std::string& source = options.paths[0];
    base::unique_fd root(static_cast<int>(
            syscall(__NR_open_tree, AT_FDCWD, source.c_str(), OPEN_TREE_CLONE | O_CLOEXEC)));
    struct stat root_stat;
    struct statvfs source_stat;
    if (root < 0 || fstat(root.get(), &root_stat) != 0 || fstatvfs(root.get(), &source_stat) != 0) {
        return ErrnoError() << "cannot open " << source;
    }
    if (!S_ISDIR(root_stat.st_mode)) return Error() << source << " is not a directory";
    FileSystem file_system(std::move(root), root_stat, options.config,
                           options.timeout.value_or(kDefaultTimeout));

    auto mount = extfuse::Mount::Create(
            {.source = "stackfs", .subtype = "stackfs", .default_permissions = true});
    if (!mount.ok()) return base::unexpected(mount.error());

    char name[] = "stackfs";
    char* argv[] = {name};
    fuse_args args = FUSE_ARGS_INIT(1, argv);
    const fuse_lowlevel_ops operations = FileSystem::Operations();
    const std::unique_ptr<fuse_session, decltype(&fuse_session_destroy)> session(
            fuse_session_new(&args, &operations, sizeof(operations), &file_system),
            fuse_session_destroy);
    fuse_opt_free_args(&args);
    if (!session) return Error() << "cannot create a FUSE session";

    // libfuse would cut Base's reads down to the size of its writes. Without the flag they have up
    // to 32 pages, as in the papers.
    auto answered = extfuse::AnswerInit(session.get(), mount->device(), FUSE_MAX_PAGES);
    if (!answered.ok()) return answered;

    std::optional<extfuse::PrivatePrograms> programs;
    if (options.config >= Config::kMdOpt) {
        auto bound = LoadAndBind(options, *mount, &file_system);
        if (!bound.ok()) return base::unexpected(bound.error());
        programs = *std::move(bound);
    }

    if (fuse_set_signal_handlers(session.get()) != 0) return Error() << "cannot handle signals";
    auto result = mount->Attach(options.paths[1], MountAttributes(source_stat));
    if (result.ok()) result = Serve(options, session.get());
    mount->Detach();
    fuse_remove_signal_handlers(session.get());
    return result;
}

Result<void> Run(const Options& options) {
    if (options.help) {
        std::cout << kUsage;
        return {};
    }
    if (!options.stats) return MountAndServe(options);

    const auto json = StatsAsJson(options.paths[0]);
    if (!json.ok()) return base::unexpected(json.error());
    std::cout << *json << "\n";
    return {};
}

}  // namespace
}  // namespace android::stackfs

int main(int argc, char** argv) {
    using namespace android::stackfs;

    const auto options = ParseArguments(argc, argv);
    if (!options.ok()) {
        std::cerr << "stackfs: " << options.error() << "\n" << kUsage;
        return 1;
    }
    if (const auto result = Run(*options); !result.ok()) {
        std::cerr << "stackfs: " << result.error() << "\n";
        return 1;
    }
    return 0;
}
