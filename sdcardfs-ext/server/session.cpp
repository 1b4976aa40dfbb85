// SPDX-License-Identifier: Apache-2.0

#include "server/session.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <bit>
#include <chrono>
#include <utility>

#include <android-base/logging.h>
#include <android-base/stringprintf.h>
#include <android-base/strings.h>

#include "fs/operations.h"
#include "state/request.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

constexpr int kMaxThreads = 8 * PerUidQueue::kThreadsPerUid;
constexpr int kMaxIdleThreads = PerUidQueue::kThreadsPerUid;
static_assert(PageCaches::kMaxWaiting < PerUidQueue::kThreadsPerUid);

constexpr uint32_t kCanonicalPathOpcode = 2016;

// Mapped by itself, so that its memory goes with its thread.
class Buffer {
  public:
    // The kernel fails a request if its reader is killed while a page of the buffer is missing. So
    // those that requests will reach are touched beforehand.
    explicit Buffer(bool for_data) {
        if (memory_ == MAP_FAILED) PLOG(FATAL) << "cannot map a request buffer";
        memset(memory_, 0, for_data ? kSize : 2 * kHeaderRoom);
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { munmap(memory_, kSize); }

    ErrnoOr<std::span<std::byte>> Read(int device) const {
        ssize_t size = 0;
        // ENOENT is for a request that was withdrawn.
        while ((size = read(device, memory_, kSize)) < 0) {
            if (errno != EINTR && errno != ENOENT) return Fail(errno);
        }
        if (static_cast<size_t>(size) < sizeof(fuse_in_header)) return Fail(EIO);
        return std::span(static_cast<std::byte*>(memory_), size);
    }

  private:
    static constexpr size_t kHeaderRoom = 4096;
    static constexpr size_t kSize = kHeaderRoom + kMaxRequestData;

    void* const memory_ =
            mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

fuse_in_header& HeaderOf(std::span<std::byte> request) {
    return *reinterpret_cast<fuse_in_header*>(request.data());
}

void Process(fuse_session* session, std::span<std::byte> request) {
    fuse_buf buffer = {};
    buffer.mem = request.data();
    buffer.size = request.size();
    fuse_session_process_buf(session, &buffer);
}

struct InitReply {
    fuse_out_header header;
    fuse_init_out init;
};

// Gives libfuse's reply instead of sending it. Its own hook for that differs between versions.
ErrnoOr<InitReply> ProcessInit(fuse_session* session, std::span<std::byte> request) {
    const int fd = fuse_session_fd(session);
    const unique_fd device = TRY(CheckFd(fcntl(fd, F_DUPFD_CLOEXEC, 0)));
    unique_fd out;
    unique_fd in;
    if (!base::Pipe(&out, &in, O_CLOEXEC | O_NONBLOCK)) return Fail(errno);

    TRY(CheckCall(dup3(in.get(), fd, O_CLOEXEC)));
    Process(session, request);
    TRY(CheckCall(dup3(device.get(), fd, O_CLOEXEC)));

    InitReply reply = {};
    const ssize_t size = read(out.get(), &reply, sizeof(reply));
    if (std::cmp_not_equal(size, reply.header.len) || reply.header.error != 0) return Fail(EPROTO);
    return reply;
}

void LogForLibfuse(fuse_log_level level, const char* format, va_list arguments) {
    if (level > FUSE_LOG_WARNING) return;
    std::string message;
    base::StringAppendV(&message, format, arguments);
    LOG(WARNING) << base::Trim(message);
}

}  // namespace

Session::Session(fuse_session* session, FileSystem* file_system)
    : session_(session), file_system_(*file_system), ended_(eventfd(0, EFD_CLOEXEC)) {}

Session::~Session() {
    CHECK_EQ(threads_.load(), 0);
    fuse_session_destroy(session_);
}

Result<std::unique_ptr<Session>> Session::Create(borrowed_fd device, FileSystem* file_system) {
    fuse_set_log_func(LogForLibfuse);

    char name[] = "sdcardfs-ext";
    char* argv[] = {name};
    fuse_args args = FUSE_ARGS_INIT(1, argv);
    fuse_session* raw = fuse_session_new(&args, &Operations(), sizeof(Operations()), file_system);
    fuse_opt_free_args(&args);
    if (raw == nullptr) return Error() << "cannot create a FUSE session";
    std::unique_ptr<Session> session(new Session(raw, file_system));

    file_system->set_session(raw);

    // Given such a path, libfuse mounts nothing and takes the descriptor over.
    const int fd = fcntl(device.get(), F_DUPFD_CLOEXEC, 0);
    if (fd < 0 || session->ended_ < 0 ||
        fuse_session_mount(raw, ("/dev/fd/" + std::to_string(fd)).c_str()) != 0) {
        return ErrnoError() << "cannot create a FUSE session";
    }
    return session;
}

Result<void> Session::AnswerInit() {
    const Buffer buffer(false);
    const auto request = buffer.Read(fuse_session_fd(session_));
    if (!request.ok() || HeaderOf(*request).opcode != FUSE_INIT) {
        return Error() << "the kernel sent no FUSE_INIT";
    }
    // An older kernel's is shorter, and leaves the rest of the buffer zero.
    auto* init = reinterpret_cast<fuse_init_in*>(&HeaderOf(*request) + 1);
    // Some Android kernels put their passthrough flag here, and extend its sign over the rest.
    if ((init->flags & FUSE_INIT_RESERVED) != 0) init->flags2 = 0;
    can_resend_ = (uint64_t{init->flags2} << 32 & FUSE_HAS_RESEND) != 0;

    auto reply = ProcessInit(session_, *request);
    if (!reply.ok()) return Error(reply.error()) << "libfuse did not accept FUSE_INIT";
    file_system_.AmendInit(*init, &reply->init);
    if (write(fuse_session_fd(session_), &*reply, reply->header.len) < 0) {
        return ErrnoError() << "cannot answer FUSE_INIT";
    }
    return {};
}

Result<void> Session::Resend() {
    const fuse_out_header notice = {sizeof(notice), FUSE_NOTIFY_RESEND, 0};
    // A connection that has ended shows that at the first read.
    if (write(fuse_session_fd(session_), &notice, sizeof(notice)) < 0 && errno != ENODEV) {
        return ErrnoError() << "the kernel does not resend requests";
    }
    return {};
}

Result<void> Session::Start() {
    const auto started = AddThread();
    if (!started.ok()) return Error(started.error()) << "cannot start a thread";
    return {};
}

ErrnoOr<void> Session::AddThread() {
    ErrnoOr<void> started = Fail(EAGAIN);
    idle_threads_++;
    if (++threads_ <= kMaxThreads) started = StartThread([this] { Work(); });
    if (!started.ok()) {
        threads_--;
        idle_threads_--;
    }
    return started;
}

void Session::Work() {
    const Buffer buffer(file_system_.uses_page_cache());
    do {
        const auto request = buffer.Read(fuse_session_fd(session_));
        if (!request.ok()) {
            if (request.error() != ENODEV && request.error() != ECONNABORTED) {
                LOG(ERROR) << "cannot read a request: " << strerror(request.error());
            }
            eventfd_write(ended_.get(), 1);
            return;
        }
        // Failing that, requests wait in the kernel.
        if (--idle_threads_ == 0) std::ignore = AddThread();

        const uid_t uid = HeaderOf(*request).uid;
        if (!queues_.Enter(uid, *request)) continue;
        Serve(*request);
        while (auto next = queues_.Next(uid)) Serve(*next);
    } while (++idle_threads_ <= kMaxIdleThreads);
    idle_threads_--;
    threads_--;
}

void Session::Serve(std::span<std::byte> request) {
    fuse_in_header& header = HeaderOf(request);
    RequestCounts& counts = (*counts_)[header.opcode < EXTFUSE_OPCODES ? header.opcode : 0];
    counts.received++;
    current_request = {.unique = header.unique & ~FUSE_UNIQUE_RESEND,
                       .resent = (header.unique & FUSE_UNIQUE_RESEND) != 0,
                       .canonical_path = header.opcode == kCanonicalPathOpcode,
                       .refusals = &counts.refused};
    // Only AOSP's libfuse knows the opcode, but all know another of the same shape.
    if (current_request.canonical_path) header.opcode = FUSE_READLINK;

    const auto start = std::chrono::steady_clock::now();
    Process(session_, request);
    file_system_.FinishRequest();
    const uint64_t taken =
            (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
    const size_t bucket = std::bit_width(taken / RequestCounts::kFirstBoundMicroseconds);
    counts.latency[std::min(bucket, RequestCounts::kBuckets - 1)]++;
}

}  // namespace android::sdcardfs
