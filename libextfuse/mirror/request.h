// SPDX-License-Identifier: Apache-2.0

#pragma once

#define FUSE_USE_VERSION 317

#include <extfuse/mirror.h>
#include <fuse_lowlevel.h>

#include "node_table.h"

namespace android::extfuse {

// One request on a node, until it has its reply.
class Request {
  public:
    Request(fuse_req_t req, uint32_t opcode, Node& node, MirrorFs& hooks)
        : node(node),
          caller(req),
          operation{.opcode = opcode, .caller = caller, .file = node.file},
          req_(req),
          hooks_(hooks) {}
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;

    // For the calls of libfuse that do not reply.
    fuse_req_t get() const { return req_; }

    // Tells the hooks the outcome, and gives what to pass to fuse_reply_*().
    fuse_req_t Finish(int error = 0) {
        operation.error = error;
        finished_ = true;
        if (!quiet) hooks_.Done(operation);
        return req_;
    }
    bool finished() const { return finished_; }

    Node& node;
    const Caller caller;
    Operation operation;
    // It continues an operation that the hooks know of.
    bool quiet = false;

  private:
    fuse_req_t req_;
    MirrorFs& hooks_;
    bool finished_ = false;
};

}  // namespace android::extfuse
