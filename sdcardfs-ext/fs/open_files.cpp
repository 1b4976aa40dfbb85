// SPDX-License-Identifier: Apache-2.0

#include "fs/open_files.h"

namespace android::sdcardfs {

int OpenFiles::Add(NodeId id, unique_fd fd, bool writable,
                   const std::function<int(int)>& open_backing) {
    const std::lock_guard lock(mutex_);
    File& file = files_[id];
    if (file.opens++ == 0) file.backing_id = open_backing(fd.get());

    SharedFd& kept = writable ? file.writer : file.reader;
    if (kept == nullptr) kept = std::make_shared<const unique_fd>(std::move(fd));
    return file.backing_id;
}

int OpenFiles::Release(NodeId id) {
    // Closing a deleted file can take long, so that waits until the lock is released.
    File closed;
    const std::lock_guard lock(mutex_);
    const auto found = files_.find(id);
    if (found == files_.end() || --found->second.opens != 0) return 0;

    closed = std::move(found->second);
    files_.erase(found);
    return closed.backing_id;
}

SharedFd OpenFiles::Get(NodeId id, bool writable) const {
    const std::lock_guard lock(mutex_);
    const auto found = files_.find(id);
    if (found == files_.end()) return nullptr;
    const File& file = found->second;
    return writable || file.writer != nullptr ? file.writer : file.reader;
}

}  // namespace android::sdcardfs
