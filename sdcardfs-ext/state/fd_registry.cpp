// SPDX-License-Identifier: Apache-2.0

#include "state/fd_registry.h"

#include <algorithm>

namespace android::sdcardfs {
namespace {

// For the daemon's own, and for requests in progress.
constexpr size_t kReserved = 1024;

}  // namespace

FdRegistry::FdRegistry(size_t limit) : budget_(limit - std::min(limit / 4, kReserved)) {}

ErrnoOr<void> FdRegistry::Admit(uid_t uid) const {
    const MutexLock lock(mutex_);
    if (!budget_.Admits(uid, 1)) return Fail(EMFILE);
    return {};
}

ErrnoOr<FdRegistry::Held> FdRegistry::Hold(Kind kind, unique_fd fd, const Record& record) {
    if (fd.get() >= kMaxDescriptors) return Fail(EMFILE);

    const MutexLock lock(mutex_);
    memory_->end = std::max(memory_->end.load(), fd.get() + 1);
    Row& row = memory_->rows[fd.get()];
    row.record = record;
    row.kind = kind;
    budget_.Take(record.uid, 1);
    return Held{std::make_shared<const unique_fd>(std::move(fd)), record};
}

void FdRegistry::SetHandle(Held* held, uint64_t handle) {
    held->record.handle = handle;
    memory_->rows[held->fd->get()].record.handle = handle;
}

void FdRegistry::Drop(const Held& held) {
    const MutexLock lock(mutex_);
    memory_->rows[held.fd->get()].kind = kUnused;
    budget_.Return(held.record.uid, 1);
}

std::vector<int> FdRegistry::Descriptors() const {
    std::vector<int> fds;
    for (int fd = 0; fd < memory_->end; fd++) {
        if (memory_->rows[fd].kind != kUnused) fds.push_back(fd);
    }
    return fds;
}

std::vector<FdRegistry::Held> FdRegistry::Inherit(Kind kind, uint8_t view) {
    const MutexLock lock(mutex_);
    std::vector<Held> inherited;
    for (const int fd : Descriptors()) {
        const Row& row = memory_->rows[fd];
        if (row.kind != kind || row.record.view != view) continue;
        inherited.push_back({std::make_shared<const unique_fd>(fd), row.record});
        budget_.Take(row.record.uid, 1);
    }
    return inherited;
}

}  // namespace android::sdcardfs
