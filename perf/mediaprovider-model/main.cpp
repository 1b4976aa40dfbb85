// SPDX-License-Identifier: Apache-2.0

// A model of MediaProvider's FUSE daemon, for tests and benchmarks. README.md describes it.

#include <linux/securebits.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include <android-base/file.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <extfuse/mount.h>
#include <extfuse/passthrough.h>

#include "volume.h"

namespace android::mediaprovider_model {
namespace {

using base::ErrnoError;

constexpr char kUsage[] =
        "usage: mediaprovider-model [--no-passthrough] [--removable] [--uid=N] [--all-files=UID]\n"
        "                           SOURCE MOUNT\n";
constexpr int kThreads = 10;
constexpr size_t kLargestWrite = 1 << 20;
constexpr uint32_t kCanonicalPathOpcode = 2016;
constexpr uint32_t kUnknownOpcode = 0;

std::optional<Options> ParseOptions(std::span<char*> arguments) {
    Options options;
    std::vector<std::string> paths;
    for (std::string_view argument : arguments) {
        if (argument == "--no-passthrough") {
            options.passthrough = false;
        } else if (argument == "--removable") {
            options.removable = true;
        } else if (base::ConsumePrefix(&argument, "--uid=")) {
            if (!base::ParseUint(std::string(argument), &options.uid)) return {};
        } else if (base::ConsumePrefix(&argument, "--all-files=")) {
            options.all_files = argument;
        } else if (argument.starts_with("-")) {
            return {};
        } else {
            paths.emplace_back(argument);
        }
    }
    if (paths.size() != 2) return {};
    options.source = paths[0];
    options.mount = paths[1];
    return options;
}

void Init(void* data, fuse_conn_info* connection) {
    Volume& volume = *static_cast<Volume*>(data);
    connection->max_write = kLargestWrite;
    connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS_AUTO);
    if (volume.options.passthrough && extfuse::WantUpstreamPassthrough(connection, false)) {
        // Upstream's kernel refuses passthrough together with the writeback cache.
        volume.passthrough = Passthrough::kUpstream;
    } else {
        connection->want |=
                connection->capable & (FUSE_CAP_WRITEBACK_CACHE | FUSE_CAP_SPLICE_WRITE);
    }
}

// Only AOSP's libfuse knows FUSE_CANONICAL_PATH. FUSE_READLINK has the same request and reply, and
// MediaProvider does not implement it, so it lends its handler.
uint32_t TranslateOpcode(uint32_t opcode) {
    if (opcode == kCanonicalPathOpcode) return FUSE_READLINK;
    return opcode == FUSE_READLINK ? kUnknownOpcode : opcode;
}

[[noreturn]] void ServeRequests(fuse_session* session) {
    constexpr size_t kSize = kLargestWrite + FUSE_MIN_READ_BUFFER;
    const std::unique_ptr<char[]> message(new char[kSize]);
    for (;;) {
        const ssize_t size = read(fuse_session_fd(session), message.get(), kSize);
        if (size < 0 && (errno == EINTR || errno == ENOENT)) continue;
        if (size < 0) _exit(errno == ENODEV || errno == ECONNABORTED ? 0 : 1);

        auto& header = *reinterpret_cast<fuse_in_header*>(message.get());
        header.opcode = TranslateOpcode(header.opcode);
        fuse_buf buffer = {};
        buffer.mem = message.get();
        buffer.size = size;
        fuse_session_process_buf(session, &buffer);
    }
}

// New files get this owner. Root's capabilities stay, for passthrough and for any SOURCE.
base::Result<void> CreateFilesAs(uid_t uid) {
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) != 0) {
        return ErrnoError() << "cannot keep root's capabilities";
    }
    setfsuid(uid);
    setfsgid(uid);
    umask(007);
    return {};
}

// The model holds a descriptor for each open file.
void RaiseDescriptorLimit() {
    rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

base::Result<void> StartSession(Volume& volume, base::borrowed_fd device) {
    fuse_lowlevel_ops ops = {};
    ops.init = Init;
    AddNameOperations(&ops);
    AddFileOperations(&ops);
    AddDirectoryOperations(&ops);
    char name[] = "mediaprovider-model";
    char* argv[] = {name, nullptr};
    fuse_args args = FUSE_ARGS_INIT(1, argv);
    volume.session = fuse_session_new(&args, &ops, sizeof(ops), &volume);
    if (!volume.session) return base::Error() << "cannot make a FUSE session";

    const auto amend = [&](const fuse_init_in& offer, fuse_init_out* reply) {
        if (volume.options.passthrough && volume.passthrough == Passthrough::kNone &&
            extfuse::WantAndroidPassthrough(offer, reply)) {
            volume.passthrough = Passthrough::kAndroid;
        }
    };
    return extfuse::AnswerInit(volume.session, device, {.amend = amend});
}

// Returns only if it cannot start.
base::Result<void> Run(Options options) {
    if (const std::string source = options.source; !base::Realpath(source, &options.source)) {
        return ErrnoError() << "cannot use " << source;
    }
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, nullptr);
    RaiseDescriptorLimit();

    Volume volume(options);
    if (!options.all_files.empty() && volume.store.Configure(options.all_files, "all-files") != 0) {
        return base::Error() << "--all-files takes a uid, not '" << options.all_files << "'";
    }
    auto mount = extfuse::Mount::Create({.source = "mediaprovider-model", .subtype = ""});
    if (!mount.ok()) return mount.error();
    if (auto started = StartSession(volume, mount->device()); !started.ok()) return started;
    if (auto became = CreateFilesAs(options.uid); !became.ok()) return became;
    constexpr uint32_t kAttributes =
            MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_NOATIME;
    if (auto attached = mount->Attach(options.mount, kAttributes); !attached.ok()) return attached;

    std::thread([&] { volume.trimmer.Run(); }).detach();
    for (int i = 0; i < kThreads; ++i) std::thread(ServeRequests, volume.session).detach();
    puts("ready");
    fflush(stdout);

    int signal = 0;
    sigwait(&stop, &signal);
    mount->Detach();
    _exit(0);
}

}  // namespace
}  // namespace android::mediaprovider_model

int main(int argc, char** argv) {
    namespace model = android::mediaprovider_model;
    const auto options = model::ParseOptions(std::span(argv, argc).subspan(1));
    if (!options) {
        fputs(model::kUsage, stderr);
        return 2;
    }
    fprintf(stderr, "mediaprovider-model: %s\n", model::Run(*options).error().message().c_str());
    return 1;
}
