// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "nodes.h"

namespace android::mediaprovider_model {

// The verdicts that MediaProvider reaches in Java, from a table of callers and a database of who
// created each file. No app holds a media permission. Makes no system call, and is thread-safe.
// Paths are as Nodes::Path() gives them, and a verdict is 0 or an errno.
class MediaStore {
  public:
    enum class DirectoryUse : uint8_t { kRead, kWrite, kCreate, kDelete };

    MediaStore(bool removable, uid_t own_uid) : removable_(removable), own_uid_(own_uid) {}

    // "UID" and a class, or "package.NAME" and an app id.
    int Configure(std::string_view key, const std::string& value);

    // For a path in some package's directory.
    bool MayEnterPackage(uid_t uid, const std::string& path) const;
    int MayUseDirectory(uid_t uid, const std::string& path, DirectoryUse use) const;
    int MayOpen(uid_t uid, const std::string& path, bool for_write) const;
    int MayCreate(uid_t uid, const std::string& path) const;
    int MayUnlink(uid_t uid, const std::string& path) const;
    int MayRename(uid_t uid, const std::string& from, const std::string& to,
                  bool is_directory) const;
    // Otherwise a listing has only the subdirectories and the files that the caller Owns().
    bool ListsEveryFile(uid_t uid, const std::string& path) const;
    bool Owns(uid_t uid, const std::string& path) const;

    void Created(uid_t uid, const std::string& path);
    void Unlinked(const std::string& path);
    void Renamed(const std::string& from, const std::string& to);

  private:
    enum class Class : uint8_t {
        kUnchecked,
        kScoped,
        kAllFiles,
        kLegacyWrite,
        kLegacyRead,
        kLegacyNone,
        kInstaller,
        kUnknown,
    };
    // How far a caller gets before the rules of scoped storage, which only kScoped goes on to.
    enum class Standing : uint8_t { kThrows, kOtherPackage, kAllowed, kLegacyRefused, kScoped };
    struct Place;

    Place PlaceOf(std::string_view path) const;
    Class ClassOf(uid_t uid) const;
    bool HasPackageAccess(uid_t uid, const Place& place) const;
    Standing StandingOf(uid_t uid, const Place& place, bool for_write) const;
    std::optional<uid_t> OwnerOf(const std::string& path) const;
    bool MayMoveContents(uid_t uid, const std::string& from, const Place& to) const;

    const bool removable_;
    const uid_t own_uid_;
    mutable std::mutex mutex_;
    std::unordered_map<uid_t, Class> classes_;
    std::map<std::string, uid_t, IgnoringCase> app_ids_;
    std::map<std::string, uid_t, IgnoringCase> owners_;
};

}  // namespace android::mediaprovider_model
