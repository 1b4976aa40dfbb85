// SPDX-License-Identifier: Apache-2.0

#include "daemon/covers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include <android-base/logging.h>
#include <android-base/strings.h>

#include "lower/lower_tree.h"
#include "policy/names.h"
#include "policy/text_file.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

constexpr int kRetryMilliseconds = 1000;

// MediaProvider redacts and transcodes files in these, which it cannot do under a cover.
constexpr const char* kMediaFolders[] = {
        "Alarms", "Android/media", "Audiobooks", "DCIM",     "Documents",  "Download",  "Movies",
        "Music",  "Notifications", "Pictures",   "Podcasts", "Recordings", "Ringtones",
};

bool Overlap(const std::string& a, const std::string& b) {
    return base::StartsWithIgnoreCase(a + "/", b + "/") ||
           base::StartsWithIgnoreCase(b + "/", a + "/");
}

Result<std::string> ParseFolder(const Line& line, const std::vector<std::string>& earlier) {
    std::string folder(line.From(0));
    while (folder.size() > 1 && folder.back() == '/') folder.pop_back();

    for (const std::string& other : earlier) {
        if (folder == "." || other == "." || Overlap(folder, other)) {
            return Error() << "'" << folder << "' overlaps '" << other << "'";
        }
    }
    if (folder == ".") return folder;

    for (const std::string& name : base::Split(folder, "/")) {
        if (name.empty() || name.size() > NAME_MAX || IsDotOrDotDot(name)) {
            return Error() << "'" << folder << "' is not a plain path below a user's storage";
        }
    }
    for (const char* media : kMediaFolders) {
        if (Overlap(WithoutAliases(folder), media)) {
            return Error() << "'" << folder << "' would take " << media << " out of scoped storage";
        }
    }
    return folder;
}

}  // namespace

Result<std::vector<std::string>> ParseCovers(std::string_view text) {
    std::vector<std::string> folders;
    for (const Line& line : SplitLines(text)) {
        auto folder = ParseFolder(line, folders);
        if (!folder.ok()) return Error() << "line " << line.number << ": " << folder.error();
        folders.push_back(*std::move(folder));
    }
    return folders;
}

std::string Covers::Target(const std::string& folder) const {
    return folder == "." ? spec_.onto : spec_.onto + "/" + folder;
}

// Ignores case, since /proc/self/mountinfo shows whichever spelling was looked up first.
bool Covers::IsMounted(const std::vector<MountInfo>& mounts, const std::string& path) const {
    return std::ranges::any_of(mounts, [&](const MountInfo& mount) {
        return mount.source == spec_.source && base::EqualsIgnoreCase(mount.mount_point, path);
    });
}

size_t Covers::placed() const {
    const std::vector<MountInfo> mounts = ReadMounts().value_or(std::vector<MountInfo>());
    return std::ranges::count_if(
            spec_.folders, [&](const auto& folder) { return IsMounted(mounts, Target(folder)); });
}

// Each step resolves a path in our own mount, and so runs in a child process.
Result<void> Covers::Place(const std::string& folder) const {
    const auto found = RunInChildProcess([this] {
        const auto from = FindMount(spec_.from);
        if (!from.ok()) return from.error().code() != 0 ? int{from.error().code()} : EIO;
        return from->mount.source == spec_.source ? 0 : ENODEV;
    });
    if (!found.ok()) return Error(found.error()) << "cannot use " << spec_.from;

    std::string from = spec_.from;
    for (const std::string& name : base::Split(folder, "/")) {
        from += "/" + name;
        const auto made = RunInChildProcess(
                [&] { return mkdir(from.c_str(), kLowerDirectoryMode) == 0 ? 0 : errno; });
        if (!made.ok() && made.error() != EEXIST) {
            return Error(made.error()) << "cannot create " << from;
        }
    }
    const std::string onto = Target(folder);
    const auto bound = RunInChildProcess([&] {
        return mount(from.c_str(), onto.c_str(), nullptr, MS_BIND, nullptr) == 0 ? 0 : errno;
    });
    if (!bound.ok()) return Error(bound.error()) << "cannot cover " << onto;
    return {};
}

Result<void> Covers::Prepare() {
    mount_table_.reset(open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    if (mount_table_ < 0) return ErrnoError() << "cannot open /proc/self/mountinfo";

    const auto covered = FindMount(spec_.onto);
    if (!covered.ok()) return Error() << "cannot use cover root " << covered.error();
    spec_.onto = covered->path;
    covered_mount_id_ = covered->mount.id;
    return {};
}

Result<void> Covers::PlaceAll() const {
    for (const std::string& folder : spec_.folders) TRY(Place(folder));
    return {};
}

Result<void> Covers::Keep() {
    const auto started = StartThread([this] { Watch(); });
    if (!started.ok()) return Error(started.error()) << "cannot start a thread";
    return {};
}

void Covers::Remove() {
    state_->removed = true;
    for (const MountInfo& mount : ReadMounts().value_or(std::vector<MountInfo>())) {
        const auto is_cover = [&](const auto& folder) {
            return IsMounted({mount}, Target(folder));
        };
        const std::string& path = mount.mount_point;
        if (std::ranges::any_of(spec_.folders, is_cover) && IsMountOf(path, spec_.source) &&
            umount2(path.c_str(), MNT_DETACH) != 0 && errno != EINVAL) {
            PLOG(ERROR) << "cannot unmount " << path;
        }
    }
}

bool Covers::Restore() {
    const auto mounts = ReadMounts();
    if (!mounts.ok()) return true;
    if (!IsMounted(*mounts, spec_.mount_point)) {
        state_->removed = true;
        return false;
    }
    // Without the mount that we cover, the paths lead to whatever was under it.
    if (std::ranges::count(*mounts, covered_mount_id_, &MountInfo::id) == 0) return false;

    bool missing = false;
    for (const std::string& folder : spec_.folders) {
        if (state_->removed || IsMounted(*mounts, Target(folder))) continue;
        // Counted before mount(), so that `status` never shows the cover back but not yet counted.
        state_->restored++;
        if (Place(folder).ok()) {
            LOG(INFO) << "put the cover back on " << Target(folder);
        } else {
            state_->restored--;
            missing = true;
        }
    }
    return missing;
}

// Restores first, in case a cover was detached while no serving process ran.
void Covers::Watch() {
    for (bool missing = Restore(); !state_->removed; missing = Restore()) {
        pollfd change = {mount_table_.get(), POLLPRI, 0};
        poll(&change, 1, missing ? kRetryMilliseconds : -1);
    }
    Remove();
}

}  // namespace android::sdcardfs
