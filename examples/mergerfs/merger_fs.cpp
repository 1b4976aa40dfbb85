// SPDX-License-Identifier: Apache-2.0

#include "merger_fs.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <unordered_set>

namespace android::mergerfs {
namespace {

using base::unexpected;

bool IsOn(const std::vector<File>& files, size_t branch) {
    return std::ranges::count(files, branch, &File::source) > 0;
}

// Nothing if there is no such name.
std::optional<struct stat> StatIn(const File& dir, const char* name) {
    struct stat st;
    return fstatat(dir.fd.get(), name, &st, AT_SYMLINK_NOFOLLOW) == 0 ? std::optional(st)
                                                                      : std::nullopt;
}

bool IsDirectory(const File& dir, const char* name) {
    const auto st = StatIn(dir, name);
    return st && S_ISDIR(st->st_mode);
}

// Those that the other file system refuses are left out.
void CopyXattrs(const File& from, const File& to) {
    for (const char* inherited : {"system.posix_acl_access", "system.posix_acl_default"}) {
        removexattr(to.ProcPath().c_str(), inherited);
    }
    std::vector<char> names(XATTR_LIST_MAX);
    std::vector<char> value(XATTR_SIZE_MAX);
    const ssize_t end = listxattr(from.ProcPath().c_str(), names.data(), names.size());
    for (ssize_t at = 0; at < end; at += strlen(&names[at]) + 1) {
        const ssize_t size =
                getxattr(from.ProcPath().c_str(), &names[at], value.data(), value.size());
        if (size >= 0) setxattr(to.ProcPath().c_str(), &names[at], value.data(), size, 0);
    }
}

}  // namespace

bool MergerFs::IsReadOnly(const File& file) {
    const auto st = MirrorFs::Statfs(file);
    return st.ok() && (st->f_flag & ST_RDONLY) != 0;
}

// With the caller's rights, which must also reach `copy` within its branch.
int MergerFs::AsCaller(const Caller& caller, const File& copy,
                       const std::function<int()>& action) const {
    const std::string path = caller.uid != 0 && copy.source != 0 ? copy.LastPath() : "";
    return caller.Attempt([&] {
        const auto reached = path.empty() ? Expected<File>() : OpenIn(copy.source, path);
        return reached.ok() ? action() : reached.error();
    });
}

// None for a file with several names: a request does not say which of them the caller used.
Expected<std::vector<File>> MergerFs::HiddenCopiesOf(const File& file) const {
    const auto st = file.Stat();
    if (!st.ok()) return unexpected(st.error());
    if (!S_ISDIR(st->st_mode) && st->st_nlink > 1) return std::vector<File>();
    auto copies = CopiesOf(file);
    const auto is_hidden = [&](const File& copy) { return copy.source > file.source; };
    if (copies.ok()) std::erase_if(*copies, std::not_fn(is_hidden));
    return copies;
}

// The copies of `dir` that have `name`.
Expected<std::vector<File>> MergerFs::DirsWith(const File& dir, const char* name) const {
    auto dirs = CopiesOf(dir);
    if (!dirs.ok()) return dirs;
    std::vector<File> found;
    for (File& copy : *dirs) {
        const auto child = copy.Child(name);
        if (!child.ok() && child.error() != ENOENT) return unexpected(child.error());
        if (child.ok()) found.push_back(std::move(copy));
    }
    return found;
}

// Without those where it is a directory and the shown one is not, or the other way round.
Expected<std::vector<File>> MergerFs::DirsWithItsKind(const File& dir, const char* name) const {
    auto dirs = DirsWith(dir, name);
    if (!dirs.ok() || dirs->size() < 2) return dirs;
    const bool shown = IsDirectory(dirs->front(), name);
    std::erase_if(*dirs, [&](const File& copy) { return IsDirectory(copy, name) != shown; });
    return dirs;
}

// Whether the caller may add `name` to this copy of a directory, or take it away.
int MergerFs::CheckWritable(const Caller& caller, const File& dir, const char* name) const {
    const auto st = dir.Stat();
    if (!st.ok()) return st.error();
    const auto file = StatIn(dir, name);
    if (file && (st->st_mode & S_ISVTX) != 0 && caller.uid != 0 && caller.uid != st->st_uid &&
        caller.uid != file->st_uid) {
        return EPERM;
    }
    return AsCaller(caller, dir, [&] {
        return faccessat(dir.fd.get(), ".", W_OK | X_OK, AT_EACCESS) == 0 ? 0 : errno;
    });
}

// Beforehand, or a call that fails would still have removed the copies that are empty.
int MergerFs::CheckEmpty(const File& dir, const char* name) {
    const auto child = dir.Child(name);
    const auto st = child.ok() ? child->Stat() : unexpected(child.error());
    if (!st.ok() || !S_ISDIR(st->st_mode)) return st.ok() ? 0 : st.error();
    const auto entries = List(*child);
    if (!entries.ok()) return entries.error();
    return entries->size() > 2 ? ENOTEMPTY : 0;
}

Expected<std::vector<extfuse::DirEntry>> MergerFs::List(const File& dir) {
    const auto dirs = CopiesOf(dir);
    if (!dirs.ok()) return unexpected(dirs.error());
    if (dirs->size() == 1) return MirrorFs::List(dir);

    std::vector<extfuse::DirEntry> merged;
    std::unordered_set<std::string> seen;
    for (const File& copy : *dirs) {
        auto entries = MirrorFs::List(copy);
        if (!entries.ok()) return entries;
        for (extfuse::DirEntry& entry : *entries) {
            if (seen.insert(entry.name).second) merged.push_back(std::move(entry));
        }
    }
    return merged;
}

// The sum, with each file system counted once, in the smallest of their block sizes.
Expected<struct statvfs> MergerFs::Statfs(const File& /*file*/) {
    std::vector<struct statvfs> parts;
    std::set<dev_t> seen;
    for (const File& root : roots()) {
        const auto st = root.Stat();
        const auto part = st.ok() ? MirrorFs::Statfs(root) : unexpected(st.error());
        if (!part.ok()) return part;
        if (seen.insert(st->st_dev).second) parts.push_back(*part);
    }
    struct statvfs sum = {};
    sum.f_bsize = sum.f_frsize = std::ranges::min(parts, {}, &statvfs::f_frsize).f_frsize;
    sum.f_namemax = std::ranges::min(parts, {}, &statvfs::f_namemax).f_namemax;
    for (const struct statvfs& part : parts) {
        sum.f_blocks += part.f_blocks * part.f_frsize / sum.f_frsize;
        sum.f_bfree += part.f_bfree * part.f_frsize / sum.f_frsize;
        sum.f_bavail += part.f_bavail * part.f_frsize / sum.f_frsize;
        sum.f_files += part.f_files;
        sum.f_ffree += part.f_ffree;
    }
    return sum;
}

// For a new file in the directory that has these copies.
Expected<size_t> MergerFs::ChooseBranch(const std::vector<File>& dirs) {
    Expected<size_t> chosen = unexpected(ENOENT);
    uint64_t most = 0;
    for (const File& root : roots()) {
        const Branch& branch = branches[root.source];
        const auto st = MirrorFs::Statfs(root);
        if (!st.ok()) continue;

        const uint64_t space = uint64_t{st->f_bavail} * st->f_frsize;
        if (branch.no_create || (st->f_flag & ST_RDONLY) != 0) {
            if (!chosen.ok()) chosen = unexpected(EROFS);
        } else if (create_policy == Policy::kExistingPathMostFreeSpace &&
                   !IsOn(dirs, root.source)) {
            continue;
        } else if (space < branch.min_free_space) {
            if (!chosen.ok() && chosen.error() != EROFS) chosen = unexpected(ENOSPC);
        } else if (create_policy == Policy::kFirstFound) {
            return root.source;
        } else if (space >= most) {
            chosen = root.source;
            most = space;
        }
    }
    return chosen;
}

// Makes the last name of `path` in `parent`, like the directory that the union shows there.
Expected<File> MergerFs::CloneDirectory(const Caller& caller, const File& parent,
                                        const std::string& path) {
    Expected<File> model = unexpected(ENOENT);
    for (size_t i = 0; i < roots().size() && !model.ok(); i++) model = OpenIn(i, path);
    const auto st = model.ok() ? model->Stat() : unexpected(model.error());
    if (!st.ok() || !S_ISDIR(st->st_mode)) return unexpected(st.ok() ? ENOTDIR : st.error());

    const std::string name = path.substr(path.rfind('/') + 1);
    auto clone = MirrorFs::Make(caller, parent, name.c_str(),
                                {.mode = st->st_mode, .uid = st->st_uid, .gid = st->st_gid});
    if (!clone.ok()) return clone;
    // Another directory may have taken the name in the branch.
    const auto made = clone->Stat();
    const auto entries = MirrorFs::List(*clone);
    if (!made.ok() || made->st_uid != st->st_uid || !entries.ok() || entries->size() > 2) {
        return unexpected(ESTALE);
    }

    CopyXattrs(*model, *clone);
    extfuse::Changes changes;
    changes.gid = st->st_gid;
    changes.mode = st->st_mode & ~S_IFMT;
    changes.times = {st->st_atim, st->st_mtim};
    const int error = MirrorFs::Change(caller, *clone, changes);
    if (error == 0) return clone;
    MirrorFs::Remove(caller, parent, name.c_str(), AT_REMOVEDIR);
    return unexpected(error);
}

// `dir` on that branch. Gives EXDEV if it is not there, and the policy keeps to existing paths.
Expected<File> MergerFs::CopyOn(size_t branch, const Caller& caller, const File& dir) {
    if (dir.source == branch) return dir.Child(".");
    const auto path = PathOf(dir);
    if (!path.ok()) return unexpected(path.error());

    const std::lock_guard lock(clone_lock_);
    Expected<File> copy = OpenIn(branch, *path);
    if (copy.ok() || copy.error() != ENOENT) return copy;
    if (create_policy == Policy::kExistingPathMostFreeSpace) return unexpected(EXDEV);

    copy = OpenIn(branch, "/");
    for (size_t end = 0; copy.ok() && end != std::string::npos;) {
        end = path->find('/', end + 1);
        const std::string part = path->substr(0, end);
        Expected<File> next = OpenIn(branch, part);
        copy = next.ok() || next.error() != ENOENT ? std::move(next)
                                                   : CloneDirectory(caller, *copy, part);
    }
    return copy;
}

Expected<File> MergerFs::Make(const Caller& caller, const File& dir, const char* name,
                              extfuse::NewFile file) {
    const auto dirs = CopiesOf(dir);
    if (!dirs.ok()) return unexpected(dirs.error());
    // The kernel may not know of it yet, and a new file would hide it or be hidden.
    for (const File& copy : *dirs) {
        if (copy.Child(name).ok()) return unexpected(EEXIST);
    }
    const auto branch = ChooseBranch(*dirs);
    const auto parent = branch.ok() ? CopyOn(*branch, caller, dir) : unexpected(branch.error());
    if (!parent.ok()) return unexpected(parent.error());

    Expected<File> made;
    const int error = AsCaller(caller, *parent, [&] {
        made = MirrorFs::Make(caller, *parent, name, file);
        return made.ok() ? 0 : made.error();
    });
    return error == 0 ? std::move(made) : unexpected(error);
}

int MergerFs::Link(const Caller& caller, const File& file, const File& dir, const char* name) {
    const auto taken = DirsWith(dir, name);
    if (!taken.ok() || !taken->empty()) return taken.ok() ? EEXIST : taken.error();
    if (IsReadOnly(file)) return EROFS;

    // The shown copy first, so that the new name never leads to another one alone.
    const auto link = [&](const File& copy) {
        const auto parent = CopyOn(copy.source, caller, dir);
        if (!parent.ok()) return parent.error();
        if (const int error = CheckWritable(caller, *parent, name); error != 0) return error;
        // The caller has reached the shown copy, though perhaps by another of its names.
        return AsCaller(caller, copy.source == file.source ? *parent : copy,
                        [&] { return MirrorFs::Link(caller, copy, *parent, name); });
    };
    const auto copies = HiddenCopiesOf(file);
    if (const int error = copies.ok() ? link(file) : copies.error(); error != 0) return error;
    for (const File& copy : *copies) {
        if (!IsReadOnly(copy)) link(copy);
    }
    return 0;
}

int MergerFs::Remove(const Caller& caller, const File& dir, const char* name, int flags) {
    auto dirs = DirsWithItsKind(dir, name);
    if (!dirs.ok() || dirs->empty()) return dirs.ok() ? ENOENT : dirs.error();
    if (IsReadOnly(dirs->front())) return EROFS;
    int error = flags == AT_REMOVEDIR ? CheckEmpty(dirs->front(), name) : 0;

    // The shown copy last, so that no other comes into view.
    for (auto copy = dirs->rbegin(); copy != dirs->rend() && error == 0; ++copy) {
        if (IsReadOnly(*copy)) continue;
        error = AsCaller(caller, *copy,
                         [&] { return MirrorFs::Remove(caller, *copy, name, flags); });
    }
    return error;
}

int MergerFs::Rename(const Caller& caller, const File& dir, const char* name, const File& new_dir,
                     const char* new_name, unsigned int flags) {
    if ((flags & ~RENAME_NOREPLACE) != 0) return EINVAL;
    auto sources = DirsWithItsKind(dir, name);
    if (!sources.ok() || sources->empty()) return sources.ok() ? ENOENT : sources.error();
    if (IsReadOnly(sources->front())) return EROFS;
    std::erase_if(*sources, [&](const File& copy) { return IsReadOnly(copy); });

    auto targets = DirsWith(new_dir, new_name);
    if (!targets.ok()) return targets.error();
    if (!targets->empty() && flags != 0) return EEXIST;
    for (const File& target : *targets) {
        // It would stay, and hide the file.
        if (target.source < sources->front().source && IsReadOnly(target)) return EROFS;
    }

    // What can be refused is refused before anything has moved.
    if (const int error = targets->empty() ? 0 : CheckEmpty(targets->front(), new_name)) {
        return error;
    }
    std::erase_if(*targets, [&](const File& copy) {
        return IsOn(*sources, copy.source) || IsReadOnly(copy);
    });
    for (const File& target : *targets) {
        if (const int error = CheckWritable(caller, target, new_name)) return error;
    }
    // A single call within one directory makes all these checks itself.
    const bool is_simple = sources->size() == 1 && targets->empty() && &dir == &new_dir;
    std::vector<File> parents;
    for (const File& source : *sources) {
        auto parent = CopyOn(source.source, caller, new_dir);
        if (!parent.ok()) return parent.error();
        parents.push_back(std::move(*parent));
        if (is_simple) break;

        if (const int error = CheckWritable(caller, source, name)) return error;
        if (const int error = CheckWritable(caller, parents.back(), new_name)) return error;
        const auto target = StatIn(parents.back(), new_name);
        if (target && S_ISDIR(target->st_mode) != IsDirectory(source, name)) {
            return S_ISDIR(target->st_mode) ? EISDIR : ENOTDIR;
        }
    }

    // The shown copy last, as in Remove().
    int error = 0;
    for (size_t i = parents.size(); i-- > 0 && error == 0;) {
        error = AsCaller(caller, (*sources)[i], [&] {
            return MirrorFs::Rename(caller, (*sources)[i], name, parents[i], new_name, flags);
        });
    }
    for (const File& target : *targets) {
        if (error != 0) break;
        error = AsCaller(caller, target, [&] {
            const int unlinked = MirrorFs::Remove(caller, target, new_name, 0);
            return unlinked == EISDIR ? MirrorFs::Remove(caller, target, new_name, AT_REMOVEDIR)
                                      : unlinked;
        });
    }
    return error;
}

// The result is that for the shown copy.
int MergerFs::ActOnAll(const Caller& caller, const File& file,
                       const std::function<int(const File&)>& action) {
    const auto copies = HiddenCopiesOf(file);
    if (const int error = copies.ok() ? action(file) : copies.error(); error != 0) return error;
    for (const File& copy : *copies) AsCaller(caller, copy, [&] { return action(copy); });
    return 0;
}

int MergerFs::Change(const Caller& caller, const File& file, extfuse::Changes changes) {
    const auto change = [&](const File& copy) { return MirrorFs::Change(caller, copy, changes); };
    return changes.by_descriptor ? change(file) : ActOnAll(caller, file, change);
}

int MergerFs::SetXattr(const Caller& caller, const File& file, const char* name,
                       std::string_view value, int flags) {
    return ActOnAll(caller, file, [&](const File& copy) {
        return MirrorFs::SetXattr(caller, copy, name, value, flags);
    });
}

int MergerFs::RemoveXattr(const Caller& caller, const File& file, const char* name) {
    return ActOnAll(caller, file,
                    [&](const File& copy) { return MirrorFs::RemoveXattr(caller, copy, name); });
}

}  // namespace android::mergerfs
