// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/extfuse.h>

#include <array>
#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "fs/dispatch.h"
#include "server/per_uid_queue.h"
#include "state/shared.h"
#include "tiers/setup.h"

namespace android::sdcardfs {

// The requests of one kind that have reached the daemon, across restarts.
struct RequestCounts {
    // Bucket N counts those served in less than this times 2^N. The last counts the rest.
    static constexpr uint64_t kFirstBoundMicroseconds = 16;
    static constexpr size_t kBuckets = 16;

    std::atomic<uint64_t> received;
    std::atomic<uint64_t> refused;
    std::array<std::atomic<uint64_t>, kBuckets> latency;
};

// Reads the requests of one connection and hands them to its file system.
//
// It has its own loop, since libfuse's cannot count requests, queue them by uid or recognise a
// resent one.
class Session {
  public:
    // Raises RLIMIT_MEMLOCK. Call while still root.
    static void AllowLockedBuffers(size_t sessions);

    // Answers FUSE_INIT, with the flags that `tier` asks for.
    static Result<std::unique_ptr<Session>> Create(borrowed_fd device, TierSetup* tier);

    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    // Only before Start(). The threads cannot be stopped, so they end with the process.
    ~Session();

    fuse_session* get() const { return session_; }

    // Whether the kernel has FUSE_NOTIFY_RESEND, to send again the requests that a dead process had
    // read. That takes Linux 6.9, or the ExtFUSE series.
    bool can_resend() const { return can_resend_; }
    // Only before Start().
    Result<void> Resend();

    // Serves on threads of its own, more of them when all are busy. `large_requests` says that
    // FUSE_WRITE can fill the whole request buffer.
    Result<void> Start(FileSystem* file_system, bool large_requests);

    // Becomes readable when the connection has ended.
    borrowed_fd ended() const { return ended_; }

    const RequestCounts& counts(uint32_t opcode) const { return (*counts_)[opcode]; }

  private:
    explicit Session(fuse_session* session);

    ErrnoOr<void> AddThread();
    void Work();
    void Serve(std::span<std::byte> message, std::vector<char>* scratch);

    fuse_session* const session_;
    const unique_fd ended_;
    bool can_resend_ = false;
    FileSystem* file_system_ = nullptr;
    bool large_requests_ = false;
    std::atomic<int> threads_ = 0;
    std::atomic<int> idle_threads_ = 0;
    PerUidQueue queues_;
    // Opcodes that are too large count as zero.
    Shared<std::array<RequestCounts, EXTFUSE_OPCODES>> counts_;
};

}  // namespace android::sdcardfs
