// SPDX-License-Identifier: Apache-2.0

#include "lower/quota_assigner.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <mutex>
#include <vector>

#include <android-base/logging.h>
#include <android-base/strings.h>

namespace android::sdcardfs {
namespace {

constexpr char kAccessAcl[] = "system.posix_acl_access";
constexpr char kDefaultAcl[] = "system.posix_acl_default";
constexpr size_t kMaxAclSize = 1024;

// For the result of fchown() and the like. Passes on only the errors that the app should see.
ErrnoOr<void> CheckRecorded(long result) {
    const int error = result < 0 ? errno : 0;
    if (error == EDQUOT || error == ENOSPC || error == EIO) return Fail(error);
    if (error == EPERM || error == EACCES || error == EINVAL) {
        static std::once_flag logged;
        std::call_once(logged, [error] {
            LOG(WARNING) << "cannot set a lower owner, mode or project: " << strerror(error);
        });
    }
    return {};
}

ErrnoOr<fsxattr> ProjectOf(borrowed_fd file) {
    fsxattr attributes = {};
    TRY(CheckCall(ioctl(file.get(), FS_IOC_FSGETXATTR, &attributes)));
    return attributes;
}

ErrnoOr<void> ChangeProject(borrowed_fd file, uint32_t project, std::optional<bool> inherits) {
    const fsxattr old = TRY(ProjectOf(file));
    fsxattr attributes = old;
    attributes.fsx_projid = project;
    if (inherits) {
        attributes.fsx_xflags &= ~FS_XFLAG_PROJINHERIT;
        attributes.fsx_xflags |= *inherits ? FS_XFLAG_PROJINHERIT : 0;
    }
    if (project == old.fsx_projid && attributes.fsx_xflags == old.fsx_xflags) return {};
    return CheckCall(ioctl(file.get(), FS_IOC_FSSETXATTR, &attributes));
}

// The name may have gone to another kind of file since the account was worked out.
bool IsKind(const struct stat& st, bool is_directory) {
    return is_directory ? S_ISDIR(st.st_mode) : S_ISREG(st.st_mode);
}

template <typename T>
void FillIn(std::optional<T>* value, const std::optional<T>& fallback) {
    if (!*value) *value = fallback;
}

}  // namespace

ErrnoOr<Place> QuotaAssigner::PlaceOf(std::string_view path) const {
    Place place = {tagger_.root()};
    const auto take_name = [&path] {
        const std::string_view name = path.substr(0, path.find('/'));
        path.remove_prefix(std::min(name.size() + 1, path.size()));
        return name;
    };
    while (!path.empty() && (place.tag.flags & EXTFUSE_TAG_INHERIT) == 0) {
        place.tag = TRY(tagger_.OfChild(place.tag, take_name()));
    }
    if (sdcard_is_package(sdcard_zone_of(&place.tag))) {
        place.package_top = path.empty();
        place.in_cache = base::EqualsIgnoreCase(take_name(), SDCARD_CACHE_NAME);
    }
    return place;
}

ErrnoOr<Account> QuotaAssigner::AccountAt(std::string_view path, bool is_directory,
                                          uid_t caller) const {
    const Place place = TRY(PlaceOf(path));
    return AccountOf(settings_.layout, place,
                     {.name = path.substr(path.rfind('/') + 1),
                      .is_directory = is_directory,
                      .appid = policy_.AppIdOf(place.tag),
                      .stock_owner = policy_.StockOwnerAt(place.tag),
                      .maker = settings_.owners_show ? std::optional(caller) : std::nullopt});
}

// What a file that is made in `dir` gets by itself.
ErrnoOr<Account> QuotaAssigner::DefaultsIn(borrowed_fd dir, bool is_directory) const {
    const unique_fd parent = TRY(OpenChild(dir, "."));
    Account account;
    if (const auto project = ProjectOf(parent); project.ok()) {
        const bool inherits = (project->fsx_xflags & FS_XFLAG_PROJINHERIT) != 0;
        account.project = inherits ? project->fsx_projid : 0;
        if (is_directory) account.inherits_project = inherits;
    }
    if (settings_.layout != Layout::kByProject) return account;

    const struct stat st = TRY(Stat(parent));
    account.uid = settings_.uid;
    account.gid = (st.st_mode & S_ISGID) != 0 ? st.st_gid : settings_.gid;
    account.mode = is_directory ? kLowerDirectoryMode | (st.st_mode & S_ISGID) : kLowerFileMode;
    if (is_directory) {
        std::string acl(kMaxAclSize, '\0');
        const ssize_t size = fgetxattr(parent.get(), kDefaultAcl, acl.data(), acl.size());
        account.default_acl = acl.substr(0, std::max<ssize_t>(size, 0));
    }
    return account;
}

ErrnoOr<void> QuotaAssigner::SetProject(borrowed_fd file, const Account& account) const {
    if (!account.project || !has_projects_) return {};
    const auto changed = ChangeProject(file, *account.project, account.inherits_project);
    if (changed.ok()) return {};
    if (changed.error() == EOPNOTSUPP || changed.error() == ENOTTY) has_projects_ = false;
    errno = changed.error();
    return CheckRecorded(-1);
}

ErrnoOr<void> QuotaAssigner::Apply(borrowed_fd file, const struct stat& st,
                                   const Account& account) const {
    TRY(SetProject(file, account));
    const uid_t uid = account.uid.value_or(st.st_uid);
    const gid_t gid = account.gid.value_or(st.st_gid);
    if (uid != st.st_uid || gid != st.st_gid) TRY(CheckRecorded(fchown(file.get(), uid, gid)));
    if (account.mode && *account.mode != (st.st_mode & ~S_IFMT)) {
        TRY(CheckRecorded(fchmod(file.get(), *account.mode)));
    }
    if (!account.default_acl) return {};
    const std::string& acl = *account.default_acl;
    return CheckRecorded(acl.empty()
                                 ? fremovexattr(file.get(), kDefaultAcl)
                                 : fsetxattr(file.get(), kDefaultAcl, acl.data(), acl.size(), 0));
}

ErrnoOr<void> QuotaAssigner::Assign(const Name& name, bool is_directory) const {
    if (settings_.layout == Layout::kPlain) return {};
    Account account = TRY(AccountAt(name.path, is_directory, name.caller));
    if (!has_projects_) account.project.reset();
    if (account == Account()) return {};

    const unique_fd file = TRY(OpenChild(name.dir, name.lower_name));
    const struct stat st = TRY(Stat(file));
    if (!IsKind(st, is_directory)) return {};
    return Apply(file, st, account);
}

ErrnoOr<uint32_t> QuotaAssigner::PrepareMove(const Name& name, borrowed_fd new_dir) const {
    const unique_fd file = TRY(OpenChild(name.dir, name.lower_name));
    const uint32_t old = TRY(ProjectOf(file)).fsx_projid;
    TRY(ChangeProject(file, TRY(ProjectOf(TRY(OpenChild(new_dir, ".")))).fsx_projid, {}));
    return old;
}

void QuotaAssigner::UndoMove(const Name& name, uint32_t project) const {
    const auto file = OpenChild(name.dir, name.lower_name);
    if (!file.ok() || !ChangeProject(*file, project, {}).ok()) {
        LOG(WARNING) << "a file that could not be moved is charged to another project";
    }
}

// Gives one file all that it would have had, had it been made here. Returns whether it is a
// directory.
ErrnoOr<bool> QuotaAssigner::Resettle(borrowed_fd dir, const char* name, const std::string& path,
                                      uid_t caller) const {
    const struct stat found = TRY(lower_.StatChild(dir, name));
    const bool is_directory = S_ISDIR(found.st_mode);
    // A file with a second hard link is in another place too, so leave it alone.
    if (!is_directory && (!S_ISREG(found.st_mode) || found.st_nlink != 1)) return false;

    Account account = TRY(AccountAt(path, is_directory, caller));
    const Account defaults = TRY(DefaultsIn(dir, is_directory));
    FillIn(&account.uid, defaults.uid);
    FillIn(&account.gid, defaults.gid);
    FillIn(&account.mode, defaults.mode);
    FillIn(&account.project, defaults.project);
    FillIn(&account.inherits_project, defaults.inherits_project);
    FillIn(&account.default_acl, defaults.default_acl);

    const unique_fd file = TRY(OpenChild(dir, name));
    const struct stat st = TRY(Stat(file));
    if (st.st_ino != found.st_ino || !IsKind(st, is_directory)) return false;
    // The ACL may still give access to the app whose directory the file has left.
    if (settings_.layout == Layout::kByProject) fremovexattr(file.get(), kAccessAcl);
    if (const auto applied = Apply(file, st, account); !applied.ok()) {
        LOG(DEBUG) << "a moved file keeps its account: " << strerror(applied.error());
    }
    return is_directory;
}

// Opens each directory by its path from `top`, which needs only a few descriptors at any depth and
// cannot leave the tree.
void QuotaAssigner::ResettleBelow(const Name& top) const {
    constexpr size_t kBatch = 8192;
    // Depth first, so the parent of each is a prefix of the one path that is kept.
    struct Directory {
        size_t parent_length;
        std::string rest;
    };
    std::string path = top.path;
    std::vector<Directory> pending = {{path.size(), ""}};
    while (!pending.empty()) {
        path.resize(pending.back().parent_length);
        path += pending.back().rest;
        pending.pop_back();
        const auto dir = lower_.OpenBelow(top.dir, top.lower_name + path.substr(top.path.size()),
                                          O_RDONLY | O_DIRECTORY);
        if (!dir.ok()) continue;

        const size_t length = path.size();
        std::ignore = ReadEntries(*dir, kBatch, [&](const dirent64& entry) {
            if (IsDotOrDotDot(entry.d_name)) return true;
            path.resize(length);
            path.append("/").append(entry.d_name);
            if (Resettle(*dir, entry.d_name, path, top.caller).value_or(false)) {
                pending.push_back({length, path.substr(length)});
            }
            return true;
        });
    }
}

void QuotaAssigner::Reassign(const Name& name, const std::string& old_path, bool prepared) const {
    const auto from = PlaceOf(old_path);
    const auto to = PlaceOf(name.path);
    if (lower_.is_fat() || !from.ok() || !to.ok()) return;

    if (prepared || !from->SameAccount(*to)) {
        if (Resettle(name.dir, name.lower_name, name.path, name.caller).value_or(false)) {
            ResettleBelow(name);
        }
    } else if (AccountAt(old_path, false, name.caller) !=
               AccountAt(name.path, false, name.caller)) {
        // It has another extension.
        const auto st = lower_.StatChild(name.dir, name.lower_name);
        if (st.ok() && S_ISREG(st->st_mode)) std::ignore = Assign(name, false);
    }
}

}  // namespace android::sdcardfs
