// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/extfuse.h>

#include <array>
#include <atomic>
#include <memory>

#include "fs/file_system.h"

namespace android::sdcardfs {

// Reads the requests of one connection and hands them to its file system.
//
// libfuse's own loop would do, except that FUSE_INIT has to be answered before anything else is
// set up, and that every request is to be counted.
class Session {
  public:
    // `file_system` must outlive the session.
    static Result<std::unique_ptr<Session>> Create(borrowed_fd device, FileSystem* file_system);

    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    // Only before Start(). The threads cannot be stopped, so they end with the process.
    ~Session();

    Result<void> AnswerInit();

    // Serves on threads of its own, more of them when all are busy.
    void Start();

    // Becomes readable when the connection has ended.
    borrowed_fd ended() const { return ended_; }

    uint64_t requests(uint32_t opcode) const { return requests_[opcode]; }

  private:
    explicit Session(fuse_session* session);

    void Work();

    fuse_session* const session_;
    const unique_fd ended_;
    std::atomic<int> threads_ = 0;
    std::atomic<int> idle_threads_ = 0;
    // Opcodes that are too large count as zero.
    std::array<std::atomic<uint64_t>, EXTFUSE_OPCODES> requests_ = {};
};

}  // namespace android::sdcardfs
