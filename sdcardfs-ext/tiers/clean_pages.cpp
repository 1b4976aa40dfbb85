// SPDX-License-Identifier: Apache-2.0

#include "tiers/clean_pages.h"

#include <algorithm>

namespace android::sdcardfs {
namespace {

constexpr size_t kMaxBytesOfFile = size_t{8} << 20;
constexpr size_t kMaxBytes = size_t{32} << 20;

}  // namespace

bool CleanPages::Track(NodeId id) {
    const MutexLock lock(mutex_);
    return files_[id].opens++ == 0;
}

void CleanPages::Untrack(NodeId id) {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end() || --file->second.opens != 0) return;
    pages_ -= file->second.pages.size();
    files_.erase(file);
}

std::vector<NodeId> CleanPages::Tracked() const {
    const MutexLock lock(mutex_);
    std::vector<NodeId> ids;
    ids.reserve(files_.size());
    for (const auto& [id, file] : files_) ids.push_back(id);
    return ids;
}

bool CleanPages::IsTracked(NodeId id) const {
    const MutexLock lock(mutex_);
    return files_.contains(id);
}

bool CleanPages::HasRoom(const File& file) const {
    return file.pages.size() * page_size_ < kMaxBytesOfFile && pages_ * page_size_ < kMaxBytes;
}

bool CleanPages::Wants(NodeId id, off_t offset, size_t size) const {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return false;
    const auto page = file->second.pages.lower_bound(offset);
    return HasRoom(file->second) ||
           (page != file->second.pages.end() && page->first - offset < static_cast<off_t>(size));
}

void CleanPages::Note(NodeId id, off_t offset, std::string_view data) {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return;
    auto& pages = file->second.pages;
    while (!data.empty()) {
        const off_t within = offset % page_size_;
        const std::string_view part = data.substr(0, page_size_ - within);
        if (const auto page = pages.find(offset - within); page != pages.end()) {
            part.copy(&page->second[within], part.size());
        } else if (std::ssize(part) == page_size_ && HasRoom(file->second)) {
            pages.emplace(offset, part);
            pages_++;
        }
        offset += std::ssize(part);
        data.remove_prefix(part.size());
    }
}

void CleanPages::Discard(NodeId id, off_t offset, off_t length) {
    const MutexLock lock(mutex_);
    const auto file = files_.find(id);
    if (file == files_.end()) return;
    auto& pages = file->second.pages;
    for (auto page = pages.lower_bound(offset - offset % page_size_);
         page != pages.end() && (length == 0 || page->first - offset < length); pages_--) {
        page = pages.erase(page);
    }
}

CleanPages::Patch CleanPages::Merge(NodeId id, off_t offset, std::string_view dirty,
                                    std::string_view lower) const {
    // What a truncation has taken off stays off.
    std::string merged(dirty.substr(0, lower.size()));
    const MutexLock lock(mutex_);
    if (const auto file = files_.find(id); file != files_.end()) {
        const auto& pages = file->second.pages;
        for (auto page = pages.lower_bound(offset);
             page != pages.end() && page->first - offset < std::ssize(merged); ++page) {
            const size_t start = page->first - offset;
            const std::string_view now = lower.substr(start, page_size_);
            if (page->second.starts_with(now)) continue;
            for (size_t i = 0; i < now.size(); i++) {
                if (now[i] != page->second[i]) merged[start + i] = now[i];
            }
        }
    }

    // As little as one write can, since others may be writing beside it.
    while (!merged.empty() && merged.back() == lower[merged.size() - 1]) merged.pop_back();
    const auto same = std::ranges::mismatch(merged, lower).in1 - merged.begin();
    return {offset + same, merged.substr(same)};
}

}  // namespace android::sdcardfs
