// SPDX-License-Identifier: Apache-2.0

#include "lower/tagger.h"

#include <fcntl.h>

#include <climits>

#include <android-base/strings.h>

namespace android::sdcardfs {

Tagger::Tagger(const LowerTree& lower, const Tag& root, const HashKey& key,
               std::vector<std::string> folders)
    : lower_(lower), root_(root), key_(key), user_dir_names_(std::move(folders)) {
    user_dir_names_.insert(user_dir_names_.begin(), "Android");
}

// Finds a directory by its tag, since EXTFUSE_ASK_TAG names no node. That works because a tag
// without EXTFUSE_TAG_INHERIT belongs to exactly one directory.
ErrnoOr<unique_fd> Tagger::OpenDirectory(const Tag& tag) const {
    const sdcard_zone zone = sdcard_zone_of(&tag);
    std::vector<std::string> path;
    if (zone > SDCARD_ZONE_ROOT && sdcard_zone_of(&root_) == SDCARD_ZONE_ROOT) {
        path.push_back(std::to_string(sdcard_user_of(&tag)));
    }
    if (zone >= SDCARD_ZONE_ANDROID) path.emplace_back("Android");
    if (zone == SDCARD_ZONE_DATA) path.emplace_back("data");
    if (zone == SDCARD_ZONE_OBB) path.emplace_back("obb");
    if (zone == SDCARD_ZONE_MEDIA) path.emplace_back("media");
    return lower_.OpenPath(base::Join(path, '/'), O_PATH | O_DIRECTORY);
}

ErrnoOr<std::string> Tagger::FindKnownName(const Tag& parent, const std::string& name) const {
    const unique_fd dir = TRY(OpenDirectory(parent));
    const ino_t ino = TRY(lower_.StatChild(dir, name.c_str())).st_ino;

    const sdcard_zone zone = sdcard_zone_of(&parent);
    if (zone != SDCARD_ZONE_USER && zone != SDCARD_ZONE_ANDROID) {
        return FindEntry(dir, [ino](const dirent64& entry) { return entry.d_ino == ino; });
    }

    // Not by the stored name: apps can create these, and could store them under an alias.
    static const std::vector<std::string> kAndroidDirNames = {"data", "obb", "media"};
    for (const std::string& known : zone == SDCARD_ZONE_USER ? user_dir_names_ : kAndroidDirNames) {
        const auto st = lower_.StatChild(dir, known.c_str());
        if (st.ok() && st->st_ino == ino) return known;
        if (!st.ok() && st.error() != ENOENT) return Fail(st.error());
    }
    return Fail(ENOENT);
}

ErrnoOr<Tag> Tagger::OfChild(const Tag& parent, std::string_view name) const {
    if (name.size() > NAME_MAX) return Fail(ENAMETOOLONG);
    if ((parent.flags & EXTFUSE_TAG_INHERIT) != 0 || IsPlainName(name)) {
        return TagBySpelling(parent, name, key_);
    }

    const auto known = FindKnownName(parent, std::string(name));
    if (!known.ok() && known.error() != ENOENT) return Fail(known.error());
    // A file can be stored under an alias, and a missing name can be about to become one.
    return TagBySpelling(parent, WithoutAliases(known.ok() ? *known : name), key_);
}

bool Tagger::IsSpecialAlias(const Tag& parent, std::string_view name) const {
    const std::string plain = WithoutAliases(name);
    if ((parent.flags & EXTFUSE_TAG_INHERIT) != 0 || plain == name) return false;

    const Tag tag = TagBySpelling(parent, plain, key_);
    return sdcard_zone_of(&tag) >= SDCARD_ZONE_USER &&
           sdcard_zone_of(&tag) < SDCARD_ZONE_ANDROID_SHARED;
}

ErrnoOr<Tag> Tagger::OfPath(std::string_view path) const {
    Tag tag = root_;
    while (!path.empty() && (tag.flags & EXTFUSE_TAG_INHERIT) == 0) {
        const std::string_view name = path.substr(0, path.find('/'));
        tag = TRY(OfChild(tag, name));
        path.remove_prefix(std::min(name.size() + 1, path.size()));
    }
    return tag;
}

}  // namespace android::sdcardfs
