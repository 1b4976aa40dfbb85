// SPDX-License-Identifier: Apache-2.0

#include "daemon/session.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/eventfd.h>

#include <thread>

#include <android-base/logging.h>
#include <android-base/stringprintf.h>
#include <android-base/strings.h>

#include "fs/operations.h"

namespace android::sdcardfs {
namespace {

constexpr int kMaxThreads = 16;

// libfuse allocates the memory on first use.
class Buffer {
  public:
    Buffer() = default;
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;
    ~Buffer() { free(buffer_.mem); }

    fuse_buf* get() { return &buffer_; }
    uint32_t opcode() const { return static_cast<const fuse_in_header*>(buffer_.mem)->opcode; }

  private:
    fuse_buf buffer_ = {};
};

void LogForLibfuse(fuse_log_level level, const char* format, va_list arguments) {
    if (level > FUSE_LOG_WARNING) return;
    std::string message;
    base::StringAppendV(&message, format, arguments);
    LOG(WARNING) << base::Trim(message);
}

}  // namespace

Session::Session(fuse_session* session) : session_(session), ended_(eventfd(0, EFD_CLOEXEC)) {}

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
    std::unique_ptr<Session> session(new Session(raw));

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
    Buffer buffer;
    if (fuse_session_receive_buf(session_, buffer.get()) <= 0 || buffer.opcode() != FUSE_INIT) {
        return Error() << "the kernel sent no FUSE_INIT";
    }
    fuse_session_process_buf(session_, buffer.get());
    if (fuse_session_exited(session_) != 0) return Error() << "libfuse refused FUSE_INIT";
    return {};
}

void Session::Start() {
    if (threads_.fetch_add(1) >= kMaxThreads) {
        threads_--;
        return;
    }
    idle_threads_++;
    std::thread(&Session::Work, this).detach();
}

void Session::Work() {
    Buffer buffer;
    while (true) {
        const int size = fuse_session_receive_buf(session_, buffer.get());
        if (size == -EINTR) continue;
        if (size <= 0) break;

        requests_[buffer.opcode() < requests_.size() ? buffer.opcode() : 0]++;
        if (--idle_threads_ == 0) Start();
        fuse_session_process_buf(session_, buffer.get());
        idle_threads_++;
    }
    eventfd_write(ended_.get(), 1);
}

}  // namespace android::sdcardfs
