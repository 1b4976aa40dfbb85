// SPDX-License-Identifier: Apache-2.0

#include "lower/lower_tree.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <climits>
#include <memory>

#include "util/mount_info.h"

namespace android::sdcardfs {
namespace {

constexpr size_t kWorthIndexing = 32;
constexpr size_t kScanBatch = size_t{32} * 1024;
// A card under kSFS, which like FAT has no owners and ignores case.
constexpr int kKsfsMagic = 0x6b534653;

// O_NONBLOCK, in case a FIFO has taken a file's name.
int SafeFlags(int flags) {
    return flags | O_CLOEXEC | ((flags & O_PATH) != 0 ? 0 : O_NONBLOCK | O_LARGEFILE);
}

ErrnoOr<unique_fd> OpenForListing(borrowed_fd dir) {
    return CheckFd(openat(dir.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool IsCasefolded(borrowed_fd dir) {
    int flags = 0;
    return ioctl(dir.get(), FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_CASEFOLD_FL) != 0;
}

ErrnoOr<std::string> Scan(borrowed_fd dir, const std::function<bool(const dirent64&)>& matches) {
    std::string name;
    TRY(ReadEntries(dir, kScanBatch, [&](const dirent64& entry) {
        if (matches(entry)) name = entry.d_name;
        return name.empty();
    }));
    if (name.empty()) return Fail(ENOENT);
    return name;
}

ErrnoOr<std::string> AbsolutePathOf(borrowed_fd file) {
    std::string path(PATH_MAX, '\0');
    const ssize_t size = readlinkat(AT_FDCWD, ProcFdPath(file).c_str(), path.data(), path.size());
    TRY(CheckCall(size));
    if (size == PATH_MAX) return Fail(ENAMETOOLONG);
    path.resize(size);
    return path;
}

}  // namespace

Result<LowerTree> LowerTree::Open(const std::string& path) {
    LowerTree tree;
    tree.root_.reset(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    struct statfs fs = {};
    if (tree.root_ < 0 || fstat(tree.root_.get(), &tree.root_stat_) != 0 ||
        fstatfs(tree.root_.get(), &fs) != 0) {
        return ErrnoError() << "cannot use source " << path;
    }
    tree.stacked_ = fs.f_type == OVERLAYFS_SUPER_MAGIC || fs.f_type == FUSE_SUPER_MAGIC;
    tree.is_fat_ = fs.f_type == MSDOS_SUPER_MAGIC || fs.f_type == EXFAT_SUPER_MAGIC ||
                   fs.f_type == kKsfsMagic;
    return tree;
}

ErrnoOr<unique_fd> LowerTree::OpenBelow(borrowed_fd top, std::string_view path, int flags) const {
    const std::string text(path.empty() ? "." : path);
    open_how how = {};
    how.flags = SafeFlags(flags) | O_NOFOLLOW;
    how.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;
    auto fd = CheckFd(syscall(__NR_openat2, top.get(), text.c_str(), &how, sizeof(how)));

    // Linux before 5.6, or a tree deeper than PATH_MAX.
    if (!fd.ok() && (fd.error() == ENOSYS || fd.error() == ENAMETOOLONG)) {
        return OpenStepwise(top, text, flags);
    }
    return fd;
}

ErrnoOr<unique_fd> LowerTree::OpenStepwise(borrowed_fd top, std::string_view path,
                                           int flags) const {
    unique_fd dir;
    while (true) {
        const std::string name(path.substr(0, path.find('/')));
        const bool last = name.size() == path.size();
        const int at = dir < 0 ? top.get() : dir.get();
        TRY(StatChild(at, name.c_str()));

        const int step_flags = SafeFlags(last ? flags : O_PATH | O_DIRECTORY) | O_NOFOLLOW;
        dir = TRY(CheckFd(openat(at, name.c_str(), step_flags)));
        if (last) return dir;
        path.remove_prefix(name.size() + 1);
    }
}

ErrnoOr<unique_fd> LowerTree::OpenFolder(const std::string& path) const {
    unique_fd dir = TRY(OpenPath("", O_PATH));
    for (const std::string& name : NamesIn(path)) {
        dir = TRY(OpenBelow(dir, TRY(Find(dir, name.c_str())).name, O_PATH | O_DIRECTORY));
    }
    return dir;
}

ErrnoOr<std::string> LowerTree::PathOf(borrowed_fd file) const {
    // Four names are at most a quarter of PATH_MAX, so the first ones are never left out.
    constexpr size_t kMaxClimbs = 1024;
    unique_fd ancestor;
    std::string unnamed;
    auto path = AbsolutePathOf(file);
    for (size_t climbs = 0; climbs < kMaxClimbs && !path.ok() && path.error() == ENAMETOOLONG;
         climbs++) {
        const int from = ancestor < 0 ? file.get() : ancestor.get();
        ancestor = TRY(CheckFd(openat(from, "../../../..", O_PATH | O_DIRECTORY | O_CLOEXEC)));
        unnamed += "/_/_/_/_";
        path = AbsolutePathOf(ancestor);
    }
    if (!path.ok()) return path;

    const std::string top = TRY(AbsolutePathOf(root_));
    if (!IsWithin(*path, top)) return Fail(ESTALE);
    const std::string below = path->substr(top.size()) + unnamed;
    return below.starts_with('/') ? below.substr(1) : below;
}

ErrnoOr<struct stat> LowerTree::StatChild(borrowed_fd dir, const char* name) const {
    struct stat st = {};
    TRY(CheckCall(fstatat(dir.get(), name, &st, AT_SYMLINK_NOFOLLOW)));
    if (S_ISDIR(st.st_mode) && st.st_dev != root_stat_.st_dev) return Fail(EXDEV);
    return st;
}

ErrnoOr<std::string> LowerTree::FindOtherCase(borrowed_fd dir, const char* name) const {
    // If `dir` is O_PATH, that only shows below.
    if (is_fat_ || IsCasefolded(dir)) return Fail(ENOENT);

    const ino_t ino = TRY(Stat(dir)).st_ino;
    if (const auto candidates = case_index_->Find(ino, name)) {
        for (const std::string& candidate : *candidates) {
            const auto st = StatChild(dir, candidate.c_str());
            if (st.ok()) return candidate;
            if (st.error() != ENOENT) return Fail(st.error());
        }
        return Fail(ENOENT);
    }

    const unique_fd listing = TRY(OpenForListing(dir));
    if (IsCasefolded(listing)) return Fail(ENOENT);
    size_t scanned = 0;
    auto found = Scan(listing, [&](const dirent64& entry) {
        scanned++;
        return strcasecmp(entry.d_name, name) == 0;
    });
    if (scanned > kWorthIndexing) case_index_->Add(listing, ino);
    return found;
}

ErrnoOr<LowerEntry> LowerTree::Find(borrowed_fd dir, const char* name) const {
    const auto exact = StatChild(dir, name);
    if (exact.ok()) return LowerEntry{name, *exact};
    if (exact.error() != ENOENT) return Fail(exact.error());

    std::string other = TRY(FindOtherCase(dir, name));
    const struct stat st = TRY(StatChild(dir, other.c_str()));
    return LowerEntry{std::move(other), st};
}

ErrnoOr<struct stat> Stat(borrowed_fd fd) {
    struct stat st = {};
    TRY(CheckCall(fstat(fd.get(), &st)));
    return st;
}

ErrnoOr<unique_fd> OpenChild(borrowed_fd dir, const char* name) {
    return CheckFd(openat(dir.get(), name, SafeFlags(O_RDONLY) | O_NOFOLLOW));
}

ErrnoOr<unique_fd> Reopen(borrowed_fd fd, int flags) {
    return CheckFd(open(ProcFdPath(fd).c_str(), SafeFlags(flags)));
}

ErrnoOr<void> ReadEntries(borrowed_fd dir, size_t batch,
                          const std::function<bool(const dirent64&)>& visit) {
    batch = std::max(batch, sizeof(dirent64));
    // Room for the last entry to be seen as a whole dirent64.
    const std::unique_ptr<char[]> buffer(new char[batch + sizeof(dirent64)]);
    while (true) {
        const long size = syscall(__NR_getdents64, dir.get(), buffer.get(), batch);
        if (size <= 0) return CheckCall(size);

        for (long offset = 0; offset < size;) {
            const auto* entry = reinterpret_cast<const dirent64*>(&buffer[offset]);
            if (!visit(*entry)) return {};
            offset += entry->d_reclen;
        }
    }
}

ErrnoOr<std::string> FindEntry(borrowed_fd dir,
                               const std::function<bool(const dirent64&)>& matches) {
    const unique_fd listing = TRY(OpenForListing(dir));
    return Scan(listing, matches);
}

}  // namespace android::sdcardfs
