// SPDX-License-Identifier: Apache-2.0

// Logs the operations on a folder.

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pwd.h>
#include <regex.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include <android-base/parseint.h>
#include <android-base/strings.h>
#include <extfuse/main.h>

#include "log.h"

namespace android::loggedfs {
namespace {

using base::Error;
using base::Result;
using extfuse::Event;

constexpr uint64_t Bit(uint32_t opcode) {
    return uint64_t{1} << opcode;
}

// These would only repeat what other lines say, or are no operations of a caller's.
constexpr uint64_t kNeverLogged = Bit(FUSE_FLUSH) | Bit(FUSE_RELEASEDIR) | Bit(FUSE_CREATE) |
                                  Bit(FUSE_FORGET) | Bit(FUSE_STATX) | Bit(FUSE_IOCTL);

uint64_t Now() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string PathIn(const extfuse::File& file, const char* name) {
    const std::string path = file.LastPath();
    return name == nullptr || path.empty() ? path : (path == "/" ? "" : path) + "/" + name;
}

// What to log. Its patterns last as long as the process.
struct Filter {
    uint64_t opcodes = 0;
    std::set<uid_t> uids;
    std::list<regex_t> includes;
    std::list<regex_t> excludes;

    // A path that is too long to be known must not get past the log.
    bool Wants(const std::string& path) const {
        const auto matches = [&](const regex_t& pattern) {
            return regexec(&pattern, path.c_str(), 0, nullptr, 0) == 0;
        };
        return path.empty() || ((includes.empty() || std::ranges::any_of(includes, matches)) &&
                                std::ranges::none_of(excludes, matches));
    }

    bool Wants(const Event& event, const std::string& new_path) const {
        return (opcodes & Bit(event.opcode)) != 0 && (uids.empty() || uids.contains(event.uid)) &&
               (Wants(event.path) || (!new_path.empty() && Wants(new_path)));
    }
};

class LoggedFs : public extfuse::MirrorFs {
  public:
    Result<void> Bound(const extfuse::Binding& binding) override {
        if ((filter.opcodes & EXTFUSE_LOGGABLE) == 0) return {};
        const auto uid =
                filter.uids.size() == 1 ? std::optional(*filter.uids.begin()) : std::nullopt;
        auto stream = binding.Log(uid, filter.opcodes & EXTFUSE_LOGGABLE, queue_size);
        if (!stream.ok()) return Error(stream.error()) << "cannot have the kernel log operations";
        stream_.emplace(std::move(*stream));
        stop_.reset(eventfd(0, EFD_CLOEXEC));
        return stop_ >= 0 ? Result<void>() : base::ErrnoError() << "cannot create an eventfd";
    }

    void Start() override {
        if (stream_) reader_ = std::thread(&LoggedFs::ReadUntilStopped, this);
    }

    void Stop() override {
        if (reader_.joinable()) {
            eventfd_write(stop_.get(), 1);
            reader_.join();
        }
        const std::lock_guard lock(lock_);
        Drain();
        log->Flush(Now());
    }

    void Done(const extfuse::Operation& operation) override {
        // As in the kernel, a lookup is news only if it fails.
        if (operation.opcode == FUSE_LOOKUP && operation.error == 0) return;
        const bool creates = operation.opcode == FUSE_CREATE;
        Event event = {.time_ns = Now(),
                       .opcode = creates ? FUSE_MKNOD : operation.opcode,
                       .uid = operation.caller.uid,
                       .pid = operation.caller.pid,
                       .error = operation.error,
                       .path = PathIn(operation.file, operation.name)};
        const std::string new_path =
                operation.new_dir ? PathIn(*operation.new_dir, operation.new_name) : "";

        const std::lock_guard lock(lock_);
        // What the caller did before this comes first.
        Drain();
        Add(event, new_path);
        if (creates && event.error == 0) {
            event.opcode = FUSE_OPEN;
            Add(event);
        }
        log->Flush(event.time_ns);
    }

    Filter filter;
    std::optional<Log> log;
    uint32_t queue_size = 16 << 20;

  private:
    void Add(const Event& event, const std::string& new_path = {}) {
        log->AddDropped(event.dropped);
        if (filter.Wants(event, new_path)) log->Add(event, new_path);
    }

    // Up to the present, since busy callers might never let the queue run empty.
    void Drain() {
        const uint64_t start = Now();
        uint64_t reached = 0;
        const std::function add = [&](const Event& event) {
            Add(event);
            reached = event.time_ns;
        };
        while (stream_ && (reached <= start || reached > Now()) && stream_->TakeEach(add)) {
            log->Flush(reached);
        }
    }

    void ReadUntilStopped() {
        // A signal has to interrupt the thread that waits for requests.
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        // Or many busy callers would leave this thread too little time.
        setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);

        pollfd waits[] = {{stop_.get(), POLLIN, 0}, {stream_->fd().get(), POLLIN, 0}};
        while (poll(waits, 2, -1) < 0 || waits[0].revents == 0) {
            // To wake for each event would cost more than the event.
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
            const std::lock_guard lock(lock_);
            Drain();
        }
    }

    // Protects `stream_` and `log`.
    std::mutex lock_;
    std::optional<extfuse::AuditStream> stream_;
    base::unique_fd stop_;
    std::thread reader_;
};

// Zero if there is no such operation. An empty name stands for all.
uint64_t OpcodesCalled(std::string_view name) {
    uint64_t found = 0;
    for (uint32_t opcode = 0; opcode < EXTFUSE_OPCODES; opcode++) {
        const std::string_view own = extfuse::OpcodeName(opcode);
        if (!own.empty() && (name.empty() || name == own)) found |= Bit(opcode);
    }
    return found & ~kNeverLogged;
}

Result<void> AddOperations(const std::string& list, Filter* filter) {
    for (const std::string& name : base::Split(list, ",")) {
        const uint64_t opcodes = name.empty() ? 0 : OpcodesCalled(name);
        if (opcodes == 0) return Error() << "knows no operation called '" << name << "'";
        filter->opcodes |= opcodes;
    }
    return {};
}

Result<void> AddUsers(const std::string& list, Filter* filter) {
    for (const std::string& name : base::Split(list, ",")) {
        uid_t uid = 0;
        if (!base::ParseUint(name, &uid)) {
            const passwd* user = getpwnam(name.c_str());
            if (user == nullptr) return Error() << "names the unknown user '" << name << "'";
            uid = user->pw_uid;
        }
        filter->uids.insert(uid);
    }
    return {};
}

Result<void> AddPattern(const std::string& text, std::list<regex_t>* patterns) {
    if (regcomp(&patterns->emplace_back(), text.c_str(), REG_EXTENDED | REG_NOSUB) == 0) return {};
    return Error() << "needs a regular expression, not '" << text << "'";
}

// The log shows every user's file names, so only its owner may read a new one.
Result<base::unique_fd> OpenLog(const std::string& path, bool foreground) {
    if (path.empty() && !foreground) {
        openlog("extfuse-loggedfs", LOG_PID, LOG_DAEMON);
        return base::unique_fd();
    }
    constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
    base::unique_fd fd(path.empty() ? dup(STDOUT_FILENO) : open(path.c_str(), kFlags, 0600));
    if (fd < 0) return base::ErrnoError() << "cannot open " << (path.empty() ? "the output" : path);
    return fd;
}

int Main(int argc, char** argv) {
    LoggedFs file_system;
    Filter* filter = &file_system.filter;
    std::string log_path;
    bool json = false;

    const auto set_file = [&](const std::string& path) -> Result<void> {
        log_path = path;
        return {};
    };
    const auto set_json = [&](const std::string&) -> Result<void> {
        json = true;
        return {};
    };
    const auto set_queue = [&](const std::string& size) -> Result<void> {
        uint32_t& bytes = file_system.queue_size;
        if (base::ParseByteCount(size, &bytes, EXTFUSE_LOG_MAX) && bytes >= EXTFUSE_LOG_MIN)
            return {};
        return Error() << "needs a size from 8K to 256M, not '" << size << "'";
    };
    const auto configure = [&](std::vector<std::string> paths, extfuse::Settings* settings) {
        if (paths.size() == 1) paths.push_back(paths[0]);
        if (auto taken = TakeSourceAndMountPoint(paths, settings); !taken.ok()) return taken;
        auto fd = OpenLog(log_path, settings->foreground);
        if (!fd.ok()) return Result<void>(base::unexpected(fd.error()));
        file_system.log.emplace(std::move(*fd), json);

        if (filter->opcodes == 0) filter->opcodes = OpcodesCalled("");
        settings->data = filter->opcodes;
        settings->uncached = true;
        return Result<void>();
    };
    const std::vector<extfuse::Option> options = {
            {"log-file", "FILE", "append to this, in place of syslog, or with -f the output",
             set_file, 'l'},
            {"json", "", "write JSON lines in place of text", set_json},
            {"operation", "NAME,...", "log only these, as open,write,rename",
             [=](const std::string& list) { return AddOperations(list, filter); }},
            {"uid", "USER,...", "log only what these users do",
             [=](const std::string& list) { return AddUsers(list, filter); }},
            {"include", "REGEX", "log only paths that match one of these; may be repeated",
             [=](const std::string& text) { return AddPattern(text, &filter->includes); }},
            {"exclude", "REGEX", "log no path that matches; may be repeated",
             [=](const std::string& text) { return AddPattern(text, &filter->excludes); }},
            {"queue", "SIZE", "of the kernel's ring buffer (default: 16M)", set_queue},
    };
    return extfuse::Main(
            argc, argv, file_system,
            {.name = "extfuse-loggedfs",
             .operands = "SOURCE [MOUNTPOINT]",
             .summary = "Mirrors SOURCE at MOUNTPOINT, or over itself, and logs each operation.",
             .options = options,
             .configure = configure});
}

}  // namespace
}  // namespace android::loggedfs

int main(int argc, char** argv) {
    return android::loggedfs::Main(argc, argv);
}
