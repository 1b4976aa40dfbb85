// SPDX-License-Identifier: Apache-2.0

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

#include <android-base/logging.h>

#include "fs/file_system.h"

namespace android::sdcardfs {
namespace {

ErrnoOr<void> RenameAt(borrowed_fd dir, const std::string& name, borrowed_fd new_dir,
                       const std::string& new_name, unsigned int flags) {
    return CheckCall(syscall(__NR_renameat2, dir.get(), name.c_str(), new_dir.get(),
                             new_name.c_str(), flags));
}

// Changes only the case of a name.
ErrnoOr<void> Respell(borrowed_fd dir, const std::string& name, const std::string& new_name) {
    // The two may differ only in how their directory is spelt.
    if (name == new_name) return {};

    const auto direct = RenameAt(dir, name, dir, new_name, RENAME_NOREPLACE);
    if (direct.ok() || direct.error() != EEXIST) return direct;

    // A case-folding file system sees one file under both names, so go by way of a third. Should
    // the power fail in between, its owner can still recognise the file.
    constexpr size_t kKeptBytes = 200;
    size_t kept = std::min(new_name.size(), kKeptBytes);
    while (kept > 0 && (new_name[kept] & 0xc0) == 0x80) kept--;
    const std::string detour =
            new_name.substr(0, kept) + ".renaming-" + std::to_string(arc4random());

    TRY(RenameAt(dir, name, dir, detour, RENAME_NOREPLACE));
    const auto arrived = RenameAt(dir, detour, dir, new_name, RENAME_NOREPLACE);
    if (!arrived.ok() && !RenameAt(dir, detour, dir, name, RENAME_NOREPLACE).ok()) {
        LOG(ERROR) << "a rename failed half way; the file is now called " << detour;
    }
    return arrived;
}

// Two hard links, which only the lower tree can have, are not two spellings.
ErrnoOr<bool> IsRespelling(borrowed_fd dir, const LowerEntry& from, borrowed_fd new_dir,
                           const LowerEntry& to) {
    if (from.st.st_ino != to.st.st_ino) return false;
    if (!S_ISDIR(from.st.st_mode) && from.st.st_nlink > 1 &&
        strcasecmp(from.name.c_str(), to.name.c_str()) != 0) {
        return false;
    }
    return TRY(Stat(dir)).st_ino == TRY(Stat(new_dir)).st_ino;
}

}  // namespace

ErrnoOr<void> FileSystem::Rename(fuse_req_t req, NodeId parent, const char* name, NodeId new_parent,
                                 const char* new_name, unsigned int flags) {
    // A hidden target comes first, as it does when the gate refuses its lookup.
    TRY(guard_.CheckName({req, kPrecheck, SDCARD_NEED_SEE}, new_parent, new_name));
    const Tag tag = TRY(guard_.CheckName({req, FUSE_RENAME, SDCARD_NEED_RELINK}, parent, name));
    const Tag new_tag =
            TRY(guard_.CheckName({req, FUSE_RENAME, SDCARD_NEED_RELINK}, new_parent, new_name));
    TRY(guard_.CheckSpelling(new_parent, new_name));
    // Files moved there would be hidden under the shared directory.
    if (volume_.IsGraft(tag) || volume_.IsGraft(new_tag)) return Fail(EBUSY);
    if ((flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) return Fail(EINVAL);

    const unique_fd dir = TRY(locator_.Open(parent, O_PATH));
    const unique_fd new_dir = TRY(locator_.Open(new_parent, O_PATH));
    {
        const auto moving = locator_.Moving();
        std::shared_mutex* const one = TRY(LockOf(parent));
        std::shared_mutex* const other = TRY(LockOf(new_parent));
        const std::unique_lock first(*std::min(one, other));
        std::unique_lock second(*std::max(one, other), std::defer_lock);
        if (one != other) second.lock();

        const LowerEntry source = TRY(volume_.lower.Find(dir, name));
        const auto target = volume_.lower.Find(new_dir, new_name);
        if (!target.ok() && target.error() != ENOENT) return Fail(target.error());

        const Entry from = {parent, name, source.name};
        Entry to = {new_parent, new_name, new_name};
        if (target.ok() && flags == 0 && TRY(IsRespelling(dir, source, new_dir, *target))) {
            TRY(Respell(dir, source.name, new_name));
        } else {
            // Replacing a file under its own spelling is what keeps this one atomic step.
            if (target.ok()) to.lower_name = target->name;
            // An open that has looked the old file up must still get it.
            if (target.ok() && flags == 0) locator_.Pin(new_dir, to);
            TRY(RenameAt(dir, source.name, new_dir, std::string(to.lower_name), flags));
        }
        nodes_->Rename(from, to, flags == RENAME_EXCHANGE);
    }
    fuse_reply_err(req, 0);
    return {};
}

}  // namespace android::sdcardfs
