// SPDX-License-Identifier: Apache-2.0

#include "server/session.h"

#include <linux/fuse.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <chrono>
#include <cstring>

#include <android-base/logging.h>
#include <android-base/stringprintf.h>
#include <android-base/strings.h>

#include "tiers/page_caches.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

constexpr int kMaxThreads = 8 * PerUidQueue::kThreadsPerUid;
constexpr int kMaxIdleThreads = PerUidQueue::kThreadsPerUid;
static_assert(PageCaches::kMaxWaiting < PerUidQueue::kThreadsPerUid);

// Has its own mmap(), so that the memory is returned when its thread ends.
class Buffer {
  public:
    // If the reader is killed during a page fault in this buffer, the kernel fails the request with
    // EIO instead of resending it. So touch the pages that requests will reach beforehand, and keep
    // them from being swapped out.
    explicit Buffer(bool for_data) {
        if (memory_ == MAP_FAILED) PLOG(FATAL) << "cannot map a request buffer";
        const size_t used = for_data ? kSize : 2 * kHeaderRoom;
        memset(memory_, 0, used);
        // Not mlock(), which the sanitizers ignore.
        syscall(__NR_mlock, memory_, used);
    }
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { munmap(memory_, kSize); }

    ErrnoOr<std::span<std::byte>> Read(int device) const {
        ssize_t size = 0;
        // ENOENT means that the request was interrupted before we could read it.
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

const fuse_in_header& HeaderOf(std::span<const std::byte> message) {
    return *reinterpret_cast<const fuse_in_header*>(message.data());
}

void Init(void* tier, fuse_conn_info* connection) {
    // Not ATOMIC_O_TRUNC: truncation is one request, with one check, in every tier.
    // Not ASYNC_DIO: the pieces of one direct append would race each other to the end of the file.
    connection->want = connection->capable &
                       (FUSE_CAP_ASYNC_READ | FUSE_CAP_PARALLEL_DIROPS | FUSE_CAP_HANDLE_KILLPRIV);
    connection->max_write = kMaxRequestData;
    static_cast<TierSetup*>(tier)->Negotiate(connection);
}

void LogForLibfuse(fuse_log_level level, const char* format, va_list arguments) {
    if (level > FUSE_LOG_WARNING) return;
    std::string message;
    base::StringAppendV(&message, format, arguments);
    LOG(WARNING) << base::Trim(message);
}

}  // namespace

void Session::AllowLockedBuffers(size_t sessions) {
    rlimit limit = {};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    const rlim_t needed = sessions * kMaxThreads * 2 * kMaxRequestData;
    const rlimit raised = {std::max(limit.rlim_cur, needed), std::max(limit.rlim_max, needed)};
    const rlimit allowed = {limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_MEMLOCK, &raised) != 0) setrlimit(RLIMIT_MEMLOCK, &allowed);
}

Session::Session(fuse_session* session) : session_(session), ended_(eventfd(0, EFD_CLOEXEC)) {}

Session::~Session() {
    CHECK_EQ(threads_.load(), 0);
    fuse_session_destroy(session_);
}

Result<std::unique_ptr<Session>> Session::Create(borrowed_fd device, TierSetup* tier) {
    fuse_set_log_func(LogForLibfuse);

    char name[] = "sdcardfs-ext";
    char* argv[] = {name};
    fuse_args args = FUSE_ARGS_INIT(1, argv);
    fuse_lowlevel_ops operations = Operations();
    operations.init = Init;
    // Only Init() uses the user data.
    fuse_session* raw = fuse_session_new(&args, &operations, sizeof(operations), tier);
    fuse_opt_free_args(&args);
    if (raw == nullptr) return Error() << "cannot create a FUSE session";
    std::unique_ptr<Session> session(new Session(raw));
    if (session->ended_ < 0) return ErrnoError() << "cannot create a FUSE session";

    const auto amend = [&](const fuse_init_in& offer, fuse_init_out* reply) {
        session->can_resend_ = (uint64_t{offer.flags2} << 32 & FUSE_HAS_RESEND) != 0;
        tier->AmendInit(offer, reply);
    };
    TRY(extfuse::AnswerInit(raw, device, extfuse::InitHooks{.amend = amend}));
    return session;
}

Result<void> Session::Resend() {
    const fuse_out_header notice = {sizeof(notice), FUSE_NOTIFY_RESEND, 0};
    // ENODEV means that the connection has ended, which the first read() will report.
    if (write(fuse_session_fd(session_), &notice, sizeof(notice)) < 0 && errno != ENODEV) {
        return ErrnoError() << "the kernel does not resend requests";
    }
    return {};
}

Result<void> Session::Start(FileSystem* file_system, bool large_requests) {
    file_system_ = file_system;
    large_requests_ = large_requests;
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
    const Buffer buffer(large_requests_);
    std::vector<char> scratch;
    do {
        const auto request = buffer.Read(fuse_session_fd(session_));
        if (!request.ok()) {
            if (request.error() != ENODEV && request.error() != ECONNABORTED) {
                LOG(ERROR) << "cannot read a request: " << strerror(request.error());
            }
            eventfd_write(ended_.get(), 1);
            return;
        }
        // If no thread can be added, further requests wait in the kernel.
        if (--idle_threads_ == 0) std::ignore = AddThread();

        const uid_t uid = HeaderOf(*request).uid;
        if (!queues_.Enter(uid, *request)) continue;
        Serve(*request, &scratch);
        while (auto next = queues_.Next(uid)) Serve(*next, &scratch);
    } while (++idle_threads_ <= kMaxIdleThreads);
    idle_threads_--;
    threads_--;
}

void Session::Serve(std::span<std::byte> message, std::vector<char>* scratch) {
    const fuse_in_header& header = HeaderOf(message);
    RequestCounts& counts = (*counts_)[header.opcode < EXTFUSE_OPCODES ? header.opcode : 0];
    counts.received++;
    Request request = {.uid = header.uid,
                       .gid = header.gid,
                       .pid = static_cast<pid_t>(header.pid),
                       .unique = header.unique & ~FUSE_UNIQUE_RESEND,
                       .resent = (header.unique & FUSE_UNIQUE_RESEND) != 0,
                       .refusals = &counts.refused,
                       .scratch = scratch};

    const auto start = std::chrono::steady_clock::now();
    Dispatch(*file_system_, session_, request, message);
    const uint64_t taken =
            (std::chrono::steady_clock::now() - start) / std::chrono::microseconds(1);
    const size_t bucket = std::bit_width(taken / RequestCounts::kFirstBoundMicroseconds);
    counts.latency[std::min(bucket, RequestCounts::kBuckets - 1)]++;
}

}  // namespace android::sdcardfs
