// SPDX-License-Identifier: Apache-2.0

// The server's side of ExtFUSE, for any file system built on libfuse's low-level API.

#pragma once

#include <linux/extfuse.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <android-base/expected.h>
#include <android-base/result.h>
#include <android-base/unique_fd.h>
#include <extfuse/audit.h>

namespace android::extfuse {

struct BindOptions {
    // The name in the programs' struct extfuse_ops.
    std::string programs;
    std::array<uint64_t, EXTFUSE_CONN_WORDS> data = {};
    // The directory that backs the root, or -1 for no backing inodes and no gate.
    int root_fd = -1;
    extfuse_tag root_tag = {};
    // False makes every call on a POSIX ACL fail with EOPNOTSUPP.
    bool has_acls = true;
    // The kernel checks callers against the owners and modes that the programs show.
    bool checks_shown = false;
    // The roots of more backing trees, each on a mount of its own, which make a union. If they are
    // refused, the connection is of no more use.
    std::vector<int> layer_fds = {};
    // For how long a change in a layer may go unnoticed.
    std::chrono::milliseconds layer_timeout = {};
};

// Whether the kernel has ExtFUSE. `fuse_fd` is any descriptor of /dev/fuse.
bool HasExtFuse(base::borrowed_fd fuse_fd);

// A FUSE connection that is bound to programs. Any thread may call; errors are positive errnos.
class Binding {
  public:
    // Call after answering FUSE_INIT and before fsmount(). The kernel keeps the caller's
    // credentials for the backing files. `fuse_fd` must outlive the result.
    static base::Result<Binding> Bind(base::borrowed_fd fuse_fd, const BindOptions& options);

    // Hands `message` to the programs' control callback.
    base::expected<void, int> Control(std::span<const std::byte> message) const;

    // Opens the backing file of a node that the kernel knows, even if it has been moved or
    // unlinked. `flags` is O_PATH, O_RDONLY, O_WRONLY or O_RDWR.
    base::expected<base::unique_fd, int> Open(uint64_t nodeid, int flags) const;

    // The node that the kernel has cached for a name, which may be one of its own. Gives ENOENT if
    // there is none.
    base::expected<uint64_t, int> Find(uint64_t parent, std::string_view name) const;

    // Keeps a directory from following a move, for the root of a bind mount. While it is not where
    // it is now, each use of it asks EXTFUSE_ASK_MOVED and then fails with ESTALE.
    base::expected<void, int> Fix(uint64_t nodeid) const;

    base::expected<extfuse_stats, int> Stats() const;

    // Starts recording the operations of `uid`, or of everyone.
    base::expected<AuditStream, int> Audit(std::optional<uid_t> uid,
                                           Recorded recorded = Recorded::kEverything) const;

    // Starts logging operations that the kernel does by itself. `opcodes` is part of
    // EXTFUSE_LOGGABLE, and `queue_size` is in bytes.
    base::expected<AuditStream, int> Log(std::optional<uid_t> uid, uint64_t opcodes,
                                         uint32_t queue_size) const;

  private:
    explicit Binding(int fuse_fd) : fuse_fd_(fuse_fd) {}

    int fuse_fd_;
};

// Whether a FUSE_LOOKUP asks for a node of a file that the kernel found or made by itself. The
// server gets that file by Binding::Open(parent), and replies as to any lookup.
inline bool IsIntroduction(uint64_t parent, std::string_view name) {
    return parent >= EXTFUSE_FIRST_OWN_NODE && name == ".";
}

struct Question {
    // EXTFUSE_ASK_GATE, EXTFUSE_ASK_TAG, EXTFUSE_ASK_NAME or EXTFUSE_ASK_MOVED.
    unsigned int kind;
    std::string name;
    extfuse_ctx ctx;
};

// For the file system's ioctl handler. Gives nothing for an ioctl that a user made.
std::optional<Question> ParseQuestion(unsigned int cmd, std::span<const std::byte> in);

}  // namespace android::extfuse
