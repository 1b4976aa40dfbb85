// SPDX-License-Identifier: Apache-2.0

#include "fs/node_store.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

namespace android::sdcardfs {
namespace {

constexpr uint32_t kLayoutVersion = 1;

// Only address space: pages are allocated as they are first used.
constexpr uint32_t kMaxSlots = 1U << 22;
constexpr size_t kSlotsOffset = 4096;
constexpr size_t kCellsOffset = kSlotsOffset + kMaxSlots * sizeof(NodeStore::Slot);
constexpr size_t kCellsSize = size_t{256} << 20;
constexpr size_t kSize = kCellsOffset + kCellsSize;

Result<void*> Map(borrowed_fd memory) {
    void* mapping = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
    if (mapping == MAP_FAILED) return ErrnoError() << "cannot map the node table";
    return mapping;
}

}  // namespace

struct NodeStore::Header {
    uint32_t version;
    uint32_t slots_end;
    uint32_t cells_end;
};

// Followed by the name, and by the lower name if that differs.
struct NodeStore::Cell {
    uint32_t parent;
    uint8_t length;
    bool respelled;
    bool unlinked;

    static constexpr size_t UnitsFor(size_t length, bool respelled) {
        return (sizeof(Cell) + length * (respelled ? 2 : 1) + kUnit - 1) / kUnit;
    }
    size_t units() const { return UnitsFor(length, respelled); }
    char* text() { return reinterpret_cast<char*>(this + 1); }
};

NodeStore::NodeStore(unique_fd memory, void* mapping)
    : memory_(std::move(memory)), base_(static_cast<std::byte*>(mapping)) {
    static_assert(Cell::UnitsFor(NAME_MAX, true) == kMaxUnits);
}

NodeStore::~NodeStore() {
    munmap(base_, kSize);
}

Result<std::unique_ptr<NodeStore>> NodeStore::Create() {
    unique_fd memory(memfd_create("sdcardfs-ext-nodes", MFD_CLOEXEC));
    if (memory < 0 || ftruncate(memory.get(), kSize) != 0) {
        return ErrnoError() << "cannot create the node table";
    }
    void* mapping = TRY(Map(memory));
    std::unique_ptr<NodeStore> store(new NodeStore(std::move(memory), mapping));
    store->header() = {.version = kLayoutVersion, .slots_end = 1, .cells_end = 1};
    return store;
}

Result<std::unique_ptr<NodeStore>> NodeStore::Adopt(unique_fd memory) {
    struct stat st = {};
    if (fstat(memory.get(), &st) != 0) return ErrnoError() << "cannot examine the node table";
    if (st.st_size != kSize) return Error() << "the node table has another size";

    void* mapping = TRY(Map(memory));
    std::unique_ptr<NodeStore> store(new NodeStore(std::move(memory), mapping));
    if (store->header().version != kLayoutVersion) {
        return Error() << "the node table has layout " << store->header().version << ", not "
                       << kLayoutVersion;
    }
    store->FindFreeSpace();
    return store;
}

void NodeStore::FindFreeSpace() {
    std::vector<uint32_t> used;
    for (uint32_t index = 1; index < end(); index++) {
        if (const uint32_t link = slot(index).link) {
            used.push_back(link);
        } else {
            free_slots_.push_back(index);
        }
    }
    std::ranges::sort(used);

    uint32_t next = 1;
    for (const uint32_t link : used) {
        while (next < link) {
            const size_t units = std::min<size_t>(link - next, kMaxUnits);
            free_cells_[units].push_back(next);
            next += units;
        }
        next = link + cell(link).units();
    }
    header().cells_end = next;
}

NodeStore::Header& NodeStore::header() const {
    return *reinterpret_cast<Header*>(base_);
}

uint32_t NodeStore::end() const {
    return header().slots_end;
}

NodeStore::Slot& NodeStore::slot(uint32_t index) const {
    return reinterpret_cast<Slot*>(base_ + kSlotsOffset)[index];
}

NodeStore::Cell& NodeStore::cell(uint32_t link) const {
    return *reinterpret_cast<Cell*>(base_ + kCellsOffset + link * kUnit);
}

ErrnoOr<uint32_t> NodeStore::AllocateSlot() {
    if (free_slots_.empty()) {
        if (end() == kMaxSlots) return Fail(ENOMEM);
        return header().slots_end++;
    }
    const uint32_t index = free_slots_.back();
    free_slots_.pop_back();
    // The last node here must not be mistaken for the next.
    slot(index).generation++;
    return index;
}

void NodeStore::FreeSlot(uint32_t index) {
    FreeCell(slot(index).link.exchange(0));
    free_slots_.push_back(index);
}

ErrnoOr<uint32_t> NodeStore::AllocateCell(size_t units) {
    for (size_t size = units; size <= kMaxUnits; size++) {
        if (free_cells_[size].empty()) continue;

        const uint32_t link = free_cells_[size].back();
        free_cells_[size].pop_back();
        if (size > units) free_cells_[size - units].push_back(link + units);
        return link;
    }
    const uint32_t link = header().cells_end;
    if ((link + units) * kUnit > kCellsSize) return Fail(ENOMEM);
    header().cells_end += units;
    return link;
}

void NodeStore::FreeCell(uint32_t link) {
    if (link != 0) free_cells_[cell(link).units()].push_back(link);
}

NodeStore::Link NodeStore::GetLink(uint32_t index) const {
    Cell& found = cell(slot(index).link);
    return {.parent = found.parent,
            .name = {found.text(), found.length},
            .lower_name = {found.text() + (found.respelled ? found.length : 0), found.length},
            .unlinked = found.unlinked};
}

ErrnoOr<void> NodeStore::SetLink(uint32_t index, const Link& link) {
    const size_t length = link.name.size();
    if (length > NAME_MAX || link.lower_name.size() != length) return Fail(ENAMETOOLONG);

    const bool respelled = link.name != link.lower_name;
    const uint32_t added = TRY(AllocateCell(Cell::UnitsFor(length, respelled)));
    Cell& written = cell(added);
    written = {link.parent, static_cast<uint8_t>(length), respelled, link.unlinked};
    link.name.copy(written.text(), length);
    if (respelled) link.lower_name.copy(written.text() + length, length);

    FreeCell(slot(index).link.exchange(added));
    return {};
}

void NodeStore::MarkUnlinked(uint32_t index) {
    cell(slot(index).link).unlinked = true;
}

}  // namespace android::sdcardfs
