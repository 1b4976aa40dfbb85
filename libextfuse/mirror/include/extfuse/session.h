// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <android-base/result.h>
#include <extfuse/loader.h>
#include <extfuse/mirror.h>

namespace android::extfuse {

struct Source {
    std::string path;
    bool read_only = false;
};

enum class Acceleration : uint8_t {
    // Plain FUSE.
    kNone,
    // The programs answer from the caches of <extfuse/cache.h>, and nothing times out. For one
    // source that changes only through the mount, and not with own_permissions.
    kCaches,
    // The kernel uses the lower files itself, where the programs say so.
    kBackingInodes,
};

struct Settings {
    // For the mount table and messages.
    std::string name;
    // More than one make a union. Mounts below them are not shown.
    std::vector<Source> sources;
    std::string mount_point;
    // MOUNT_ATTR_*, besides the limits of the sources' own mounts.
    uint32_t mount_attributes = 0;
    bool foreground = false;

    // If the kernel cannot do this, the mount is plain FUSE, unless it is required.
    Acceleration acceleration = Acceleration::kBackingInodes;
    bool acceleration_required = false;
    std::string bpf_object;
    MapSizes map_sizes;
    // What the programs see as conn_data[EXTFUSE_MIRROR_DATA].
    uint64_t data = 0;

    // Seconds for which a change that is made in a source may go unnoticed; by default 1.
    std::optional<uint32_t> timeout;
    // As plain FUSE, have every lookup and stat reach the hooks.
    bool uncached = false;
    // MirrorFs::Show() and the programs say who owns a file and its mode. ACLs do not count.
    bool own_permissions = false;

    // False gives one thread and writes of 4 KiB, with no splice.
    bool concurrent = true;
    // Faster writes without backing inodes, but a cached file's size and times are the kernel's.
    bool writeback_cache = false;
    // What --stats calls these settings. By default, and after a fallback, "extfuse" or "plain".
    std::string config;
};

// Mounts, becomes a daemon unless told otherwise, and serves until an unmount or a signal. Needs
// root. Changes the process's groups, secure bits and limit on descriptors.
base::Result<void> Serve(MirrorFs& file_system, const Settings& settings);

}  // namespace android::extfuse
