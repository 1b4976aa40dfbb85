// SPDX-License-Identifier: Apache-2.0

// Taking a connection over from a serving process that was killed.

#include "fs/file_system.h"

namespace android::sdcardfs {

void FileSystem::SettleChanges() {
    nodes_->Resume();
    journal_.Recover([this](const Intent& intent) { return Settle(intent); });
}

// The dead process held the locks of these directories, so nothing else of ours has changed them.
uint64_t FileSystem::Settle(const Intent& intent) {
    if (intent.kind == Intent::kAppend) {
        const auto st = Stat(intent.from.fd);
        const uint64_t size = st.ok() ? std::max<uint64_t>(st->st_size, intent.size) : intent.size;
        return intent.written + std::min(size - intent.size, intent.left);
    }

    const auto find = [this](const Intent::End& end) {
        return volume_.lower.StatChild(end.fd, end.lower_name.c_str());
    };
    const auto source = find(intent.from);
    const bool gone = !source.ok() && source.error() == ENOENT;
    bool made = false;
    if (intent.kind == Intent::kMake) {
        made = source.ok();
    } else if (intent.kind == Intent::kRemove) {
        made = gone || (source.ok() && source->st_ino != intent.ino);
        if (made) nodes_->Unlink(intent.from.node);
    } else {
        // FAT may have renumbered the file.
        const auto target = find(intent.to);
        made = intent.kind == Intent::kRespell
                       ? FinishRespelling(intent)
                       : target.ok() && (gone || target->st_ino == intent.ino);
        if (made) FollowRename(intent);
    }
    return made ? 1 : 0;
}

void FileSystem::ResumeOpenFiles() {
    opener_.ResumePins(view_);
    volume_.locks.Resume(view_);
    for (const FdRegistry::Record& open : open_files_.Resume(view_)) {
        if (uses_page_cache()) {
            volume_.page_caches.Resume(open.lower_ino, {session_, open.node}, open.writable,
                                       open.bypasses_cache);
        }
        if (!nodes_->LowerIdOf(open.node).ok()) ReleaseOpenFile(open.node, open.handle);
    }
}

}  // namespace android::sdcardfs
