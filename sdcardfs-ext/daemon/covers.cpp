// SPDX-License-Identifier: Apache-2.0

#include "daemon/covers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include <android-base/logging.h>
#include <android-base/strings.h>

#include "lower/covered_folders.h"
#include "util/tasks.h"

namespace android::sdcardfs {
namespace {

using namespace std::chrono_literals;

// vold gives up on us after 8 s.
constexpr auto kStartPatience = 4s;
constexpr auto kRetryInterval = 1s;
// A folder without a marker may be on its way out, and a new one would fail its rmdir(). So wait
// until it has not changed for a while, but not for ever.
constexpr auto kQuietTime = 500ms;
constexpr auto kMaxQuietWait = 10s;
constexpr int kTickMilliseconds = 250;

}  // namespace

Covers::Covers(const LowerTree& lower, Spec spec) : lower_(lower), spec_(std::move(spec)) {
    for (const std::string& folder : spec_.folders) {
        covers_.emplace_back().folder = folder == "." ? "" : folder;
    }
}

std::string Covers::InOurMount(const std::string& folder) const {
    return JoinPath(spec_.storage, folder);
}

std::string Covers::Target(const Cover& cover) const {
    return JoinPath(spec_.onto, cover.folder);
}

// Ignores case, since /proc/self/mountinfo shows whichever spelling was looked up last.
bool Covers::IsMounted(const std::vector<MountInfo>& mounts, const std::string& path) const {
    return std::ranges::any_of(mounts, [&](const MountInfo& mount) {
        return mount.source == spec_.source && base::EqualsIgnoreCase(mount.mount_point, path);
    });
}

Covers::Identity Covers::Identify(const Cover& cover) const {
    const auto dir = lower_.OpenFolder(InOurMount(cover.folder));
    if (!dir.ok()) return {};
    Identity identity = {Stat(*dir).value_or((struct stat){}).st_ino};
    if (spec_.prober == nullptr) return identity;

    const auto marked = lower_.OpenFolder(InOurMount(ProbeSiteOf(cover.folder).marked));
    const auto marker = marked.ok() ? lower_.StatChild(*marked, kNoMedia) : Fail(ENOENT);
    if (marker.ok() && S_ISREG(marker->st_mode)) identity.marker = marker->st_ino;
    return identity;
}

// Where packages are, it only serves to ask about.
bool Covers::NeedsMarker(const Cover& cover) const {
    return spec_.prober != nullptr && !ProbeSiteOf(cover.folder).holds_packages;
}

bool Covers::IsStale(const Cover& cover) const {
    const Identity now = Identify(cover);
    return now.folder != cover.placed->folder || (now.marker == 0 && cover.placed->marker != 0);
}

std::vector<CoverState> Covers::States() const {
    const std::vector<MountInfo> mounts = ReadMounts().value_or(std::vector<MountInfo>());
    std::vector<CoverState> states;
    states.reserve(covers_.size());
    for (const Cover& cover : covers_) {
        states.push_back({.folder = InOurMount(cover.folder),
                          .target = Target(cover),
                          .exists = Identify(cover).folder != 0,
                          .in_place = IsMounted(mounts, Target(cover)) && !IsStale(cover)});
    }
    return states;
}

void Covers::DetachUnless(const std::function<bool(const std::string&)>& wanted) {
    const MutexLock lock(detach_mutex_);
    for (const MountInfo& mount : ReadMounts().value_or(std::vector<MountInfo>())) {
        const std::string& path = mount.mount_point;
        if (mount.source != spec_.source || path == spec_.mount_point ||
            !IsWithin(path, spec_.onto) || wanted(path)) {
            continue;
        }
        if (IsMountOf(path, spec_.source) && umount2(path.c_str(), MNT_DETACH) != 0 &&
            errno != EINVAL) {
            PLOG(ERROR) << "cannot unmount " << path;
        }
    }
}

void Covers::Detach(const Cover& cover) {
    DetachUnless(
            [&](const std::string& path) { return !base::EqualsIgnoreCase(path, Target(cover)); });
}

// The cover of Roms/PSP goes along if Roms is renamed through MediaProvider's mount.
void Covers::DetachStale() {
    const auto may_be_off = [this](const Cover& cover) {
        return cover.folder.find('/') != std::string::npos || IsStale(cover);
    };
    if (std::ranges::none_of(covers_, may_be_off)) return;
    DetachUnless([this](const std::string& path) {
        return std::ranges::any_of(covers_, [&](const Cover& cover) {
            return base::EqualsIgnoreCase(path, Target(cover)) && !IsStale(cover);
        });
    });
}

void Covers::Remove() {
    state_->removed = true;
    DetachUnless([](const std::string&) { return false; });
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

// This and Bind() resolve paths in our own mount, and so use child processes.
Result<void> Covers::MakeFolder(const Cover& cover) const {
    std::string path = JoinPath(spec_.mount_point, spec_.storage);
    for (const std::string& name : NamesIn(cover.folder)) {
        path += "/" + name;
        const auto made = RunInChildProcess(
                [&] { return mkdir(path.c_str(), kLowerDirectoryMode) == 0 ? 0 : errno; });
        if (!made.ok() && made.error() != EEXIST) {
            return Error(made.error()) << "cannot create " << path;
        }
    }
    const auto found = lower_.OpenFolder(InOurMount(cover.folder));
    if (!found.ok()) return Error(found.error()) << "cannot cover " << Target(cover);
    return {};
}

Result<void> Covers::Bind(Cover* cover, const Identity& identity) {
    const std::string from = JoinPath(spec_.mount_point, InOurMount(cover->folder));
    const std::string onto = Target(*cover);
    // Counted before mount(), so that `status` never shows the cover back but not yet counted.
    const bool again = cover->placed->folder.exchange(identity.folder) != 0;
    cover->placed->marker = identity.marker;
    if (again) state_->restored++;

    auto bound = RunInChildProcess([&] {
        const auto found = FindMount(from);
        if (!found.ok()) return found.error().code() != 0 ? int{found.error().code()} : EIO;
        if (found->mount.source != spec_.source) return ENODEV;
        return mount(from.c_str(), onto.c_str(), nullptr, MS_BIND, nullptr) == 0 ? 0 : errno;
    });
    if (bound.ok()) bound = spec_.on_bound(InOurMount(cover->folder));
    if (!bound.ok()) {
        Detach(*cover);
        if (again) state_->restored--;
        return Error(bound.error()) << "cannot cover " << onto;
    }
    if (again) LOG(INFO) << "put the cover back on " << onto;
    cover->last_error.clear();
    return {};
}

bool Covers::IsQuiet(Cover* cover) const {
    if (!cover->unmarked_since) cover->unmarked_since = Clock::now();
    const auto dir = lower_.OpenFolder(InOurMount(cover->folder));
    const auto st = dir.ok() ? Stat(*dir) : Fail(dir.error());
    if (!st.ok()) return false;
    const auto changed = std::chrono::system_clock::from_time_t(st->st_ctim.tv_sec) +
                         std::chrono::nanoseconds(st->st_ctim.tv_nsec);
    const auto waited = Clock::now() - *cover->unmarked_since;
    return waited > kMaxQuietWait ||
           (waited > kQuietTime && std::chrono::system_clock::now() - changed > kQuietTime);
}

Result<void> Covers::Begin(size_t index) {
    Cover& cover = covers_[index];
    const Identity now = Identify(cover);
    if (spec_.prober == nullptr) return Bind(&cover, now);

    // Somebody else's marker may have come without a scan.
    const bool ours = now.folder == cover.placed->folder && now.marker == cover.placed->marker;
    const bool mark = now.marker == 0 || (NeedsMarker(cover) && !ours);
    if (opening_ || (mark && cover.placed->folder != 0 && !IsQuiet(&cover))) return {};
    cover.unmarked_since.reset();
    opening_ = {index, now.folder};
    spec_.prober->Open(index, mark);
    return {};
}

Result<void> Covers::Finish(const Opening& opening, const ErrnoOr<void>& opened) {
    Cover& cover = covers_[opening.index];
    const Identity now = Identify(cover);
    if (now.folder != opening.folder) return {};

    if (NeedsMarker(cover) && now.marker == 0) {
        return Error(opened.ok() ? ENOENT : opened.error())
               << "cannot make " << Target(cover) << "/" << kNoMedia;
    }
    if (!opened.ok() && opened.error() == EPROTO) {
        LOG(WARNING) << spec_.onto << " allows every uid, so only grants open " << Target(cover);
    } else if (!opened.ok() && NeedsMarker(cover)) {
        return Error(opened.error()) << "cannot ask about " << Target(cover);
    } else if (!opened.ok()) {
        LOG(WARNING) << "cannot ask about " << Target(cover) << ": " << strerror(opened.error());
    }

    if (NeedsMarker(cover)) {
        const auto dir = lower_.OpenFolder(InOurMount(cover.folder));
        const auto marker = dir.ok() ? lower_.StatChild(*dir, kNoMedia) : Fail(dir.error());
        if (marker.ok()) spec_.on_marked(marker->st_uid);
    }
    return Bind(&cover, now);
}

Result<size_t> Covers::Advance() {
    watching_ = folder_watch_->Renew();
    DetachStale();

    const auto attempt = [](Cover* cover, Result<void> result) -> Result<void> {
        if (result.ok()) return {};
        cover->retry_at = Clock::now() + kRetryInterval;
        // Once is enough for the log.
        const std::string error = result.error().message();
        return std::exchange(cover->last_error, error) == error ? Result<void>() : result;
    };
    const auto opened = spec_.prober != nullptr ? spec_.prober->TakeOpened() : std::nullopt;
    if (opened && opening_) {
        const Opening opening = *std::exchange(opening_, {});
        TRY(attempt(&covers_[opening.index], Finish(opening, *opened)));
    }

    size_t missing = 0;
    for (size_t index = 0; index < covers_.size() && !state_->removed; index++) {
        Cover& cover = covers_[index];
        if (IsMounted(TRY(ReadMounts()), Target(cover))) continue;
        if (Identify(cover).folder == 0) {
            cover.unmarked_since.reset();
            continue;
        }
        missing++;
        if (Clock::now() >= cover.retry_at) TRY(attempt(&cover, Begin(index)));
    }
    return missing;
}

void Covers::Await(int milliseconds) const {
    pollfd changes[] = {{mount_table_.get(), POLLPRI, 0},
                        {folder_watch_->fd().get(), POLLIN, 0},
                        {opening_ ? spec_.prober->opened().get() : -1, POLLIN, 0}};
    poll(changes, std::size(changes), milliseconds);
}

Result<void> Covers::StartWatching() {
    if (folder_watch_) return {};
    std::vector<std::string> folders;
    for (const Cover& cover : covers_) {
        folders.push_back(InOurMount(cover.folder));
        if (spec_.prober != nullptr)
            folders.push_back(InOurMount(ProbeSiteOf(cover.folder).marked));
    }
    folder_watch_.emplace(TRY(FolderWatch::Create(lower_, std::move(folders))));
    return {};
}

Result<void> Covers::PlaceAll() {
    for (const Cover& cover : covers_) TRY(MakeFolder(cover));
    TRY(StartWatching());
    const auto deadline = Clock::now() + kStartPatience;
    while (TRY(Advance()) != 0 && Clock::now() < deadline) Await(kTickMilliseconds);
    return {};
}

Result<void> Covers::Keep() {
    // An earlier serving process may have died between mount() and on_bound().
    const std::vector<MountInfo> mounts = TRY(ReadMounts());
    for (const Cover& cover : covers_) {
        if (IsMounted(mounts, Target(cover)) && !IsStale(cover))
            std::ignore = spec_.on_bound(InOurMount(cover.folder));
    }
    TRY(StartWatching());
    const auto started = StartThread([this] { Watch(); });
    if (!started.ok()) return Error(started.error()) << "cannot start a thread";
    return {};
}

void Covers::Watch() {
    while (!state_->removed) {
        const auto mounts = ReadMounts();
        if (mounts.ok() && !IsMounted(*mounts, spec_.mount_point)) break;

        // Without the mount that we cover, the paths lead to whatever was under it.
        if (mounts.ok() && std::ranges::count(*mounts, covered_mount_id_, &MountInfo::id) == 0) {
            opening_.reset();
            folder_watch_->Renew();
            Await(-1);
            continue;
        }
        const Result<size_t> missing = Advance();
        if (!missing.ok()) LOG(WARNING) << missing.error();
        Await(missing.value_or(1) == 0 && watching_ ? -1 : kTickMilliseconds);
    }
    Remove();
}

}  // namespace android::sdcardfs
