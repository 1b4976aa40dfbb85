// SPDX-License-Identifier: Apache-2.0

#include "volume.h"

#include <sys/stat.h>

#include <cstdlib>
#include <thread>

#include <extfuse/passthrough.h>

namespace android::mediaprovider_model {
namespace {

constexpr uid_t kFirstAppUid = 10000;
constexpr uint64_t kLastUser = UINT32_MAX / 100000;

}  // namespace

Volume::Volume(const Options& options)
    : options(options),
      store(options.removable, options.uid),
      device_path_(options.removable ? "/storage/0000-0000" : "/storage/emulated"),
      package_path_(R"(/storage/[^/]+(?:/\d+)?/android/(?:obb|data)/([^/]+).*)", std::regex::icase),
      user_path_(R"(^/storage/emulated/(\d+))") {}

std::string Volume::PackageOf(const std::string& path) const {
    const std::string whole = device_path_ + path;
    std::smatch match;
    return std::regex_match(whole, match, package_path_) ? match.str(1) : "";
}

bool Volume::IsVisible(uid_t uid, const std::string& path) const {
    if (uid < kFirstAppUid || uid == options.uid) return true;
    if (HoldsTheUsers(path)) return false;
    const std::string package = PackageOf(path);
    return package.empty() || package == ".nomedia" || store.MayEnterPackage(uid, path);
}

bool Volume::NamesAnImpossibleUser(const std::string& path) const {
    const std::string whole = device_path_ + path;
    std::smatch match;
    return std::regex_search(whole, match, user_path_) &&
           strtoull(match.str(1).c_str(), nullptr, 10) > kLastUser;
}

int Volume::MakeEntry(fuse_ino_t parent, const std::string& name, const std::string& path,
                      fuse_entry_param* entry) {
    *entry = {};
    if (lstat(Lower(path).c_str(), &entry->attr) != 0) return errno;
    const Nodes::Found node = nodes.Acquire(parent, name, S_ISDIR(entry->attr.st_mode));
    const bool respelled = !node.old_spelling.empty();
    if (respelled) {
        // The kernel needs the directory's lock for this, which our caller holds.
        std::thread([this, parent, old = node.old_spelling] {
            fuse_lowlevel_notify_inval_entry(session, parent, old.c_str(), old.size());
        }).detach();
    }
    entry->ino = node.id;
    entry->attr_timeout = kForever;
    entry->entry_timeout = respelled || !PackageOf(path).empty() ? 0 : kForever;
    return 0;
}

void Volume::Forget(fuse_ino_t id, uint64_t lookups) {
    const int backing_id = nodes.Forget(id, lookups);
    if (backing_id != 0) extfuse::CloseBackingFile(fuse_session_fd(session), backing_id);
}

}  // namespace android::mediaprovider_model
