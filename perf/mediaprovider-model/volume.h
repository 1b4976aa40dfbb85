// SPDX-License-Identifier: Apache-2.0

#pragma once

#define FUSE_USE_VERSION 317

#include <cerrno>
#include <cstdint>
#include <limits>
#include <regex>
#include <string>

#include <extfuse/libfuse.h>

#include "cache_trimmer.h"
#include "media_store.h"
#include "nodes.h"

namespace android::mediaprovider_model {

inline constexpr double kForever = std::numeric_limits<double>::max();

struct Options {
    std::string source;
    std::string mount;
    bool passthrough = true;
    bool removable = false;
    uid_t uid = 10200;
    // A uid that starts in the class all-files.
    std::string all_files;
};

enum class Passthrough : uint8_t { kNone, kUpstream, kAndroid };

// What the handlers share, and the steps that several of them take. Errors are positive errnos.
class Volume {
  public:
    explicit Volume(const Options& options);

    static Volume& Of(fuse_req_t req) { return *static_cast<Volume*>(fuse_req_userdata(req)); }

    std::string Lower(const std::string& path) const { return options.source + path; }
    bool HoldsTheUsers(const std::string& path) const { return path.empty() && !options.removable; }
    // The check that MediaProvider makes before it asks Java. A refusal is ENOENT.
    bool IsVisible(uid_t uid, const std::string& path) const;
    bool NamesAnImpossibleUser(const std::string& path) const;
    // Counts one lookup of `name`, whose whole path is `path`.
    int MakeEntry(fuse_ino_t parent, const std::string& name, const std::string& path,
                  fuse_entry_param* entry);
    void Forget(fuse_ino_t id, uint64_t lookups);

    const Options options;
    fuse_session* session = nullptr;
    Passthrough passthrough = Passthrough::kNone;
    Nodes nodes;
    MediaStore store;
    CacheTrimmer trimmer;

  private:
    std::string PackageOf(const std::string& path) const;

    // MediaProvider matches regular expressions against a device's paths in native code. That is
    // a good part of what its requests cost, so the model does the same.
    const std::string device_path_;
    const std::regex package_path_;
    const std::regex user_path_;
};

void AddNameOperations(fuse_lowlevel_ops* ops);
void AddFileOperations(fuse_lowlevel_ops* ops);
void AddDirectoryOperations(fuse_lowlevel_ops* ops);

// A request's caller and node.
struct Call {
    Call(fuse_req_t req, fuse_ino_t id)
        : volume(Volume::Of(req)), uid(fuse_req_ctx(req)->uid), path(volume.nodes.Path(id)) {}

    bool IsVisible() const { return volume.IsVisible(uid, path); }
    std::string Lower() const { return volume.Lower(path); }
    std::string Child(const std::string& name) const { return path + "/" + name; }

    Volume& volume;
    const uid_t uid;
    const std::string path;
};

inline int ErrnoOf(int result) {
    return result < 0 ? errno : 0;
}

// What a handler returns if it has sent the reply itself.
inline constexpr int kReplied = -1;

// Makes a handler for libfuse out of one that returns kReplied, 0 or an errno.
template <auto kHandler, typename... Args>
void Serve(fuse_req_t req, Args... args) {
    const int status = kHandler(req, args...);
    if (status != kReplied) fuse_reply_err(req, status);
}

}  // namespace android::mediaprovider_model
