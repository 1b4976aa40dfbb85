// SPDX-License-Identifier: Apache-2.0

#include "state/node_store.h"

#include <algorithm>
#include <climits>

namespace android::sdcardfs {

// Followed by the name, and by the lower name if that differs.
struct NodeStore::Cell {
    uint32_t parent;
    uid_t uid;
    uint8_t length;
    bool respelled;
    bool unlinked;

    static constexpr size_t UnitsFor(size_t length, bool respelled) {
        return (sizeof(Cell) + length * (respelled ? 2 : 1) + kUnit - 1) / kUnit;
    }
    size_t units() const { return UnitsFor(length, respelled); }
    char* text() { return reinterpret_cast<char*>(this + 1); }
};

NodeStore::NodeStore() {
    static_assert(Cell::UnitsFor(NAME_MAX, true) == kMaxUnits);
    memory_->slots_end = 1;
    memory_->cells_end = 1;
}

void NodeStore::Tidy() {
    slot_budget_.Clear();
    cell_budget_.Clear();
    free_slots_ = std::vector<uint32_t>();
    Slot* const slots = memory_->slots.data();
    uint32_t next = 1;
    for (uint32_t index = 1; index < end(); index++) {
        if (slots[index].link == 0) continue;
        Charge(slots[index].link);
        DiscardShared(slots + next, slots + index);
        for (; next < index; next++) free_slots_.push_back(next);
        next++;
    }
    memory_->slots_end = next;
    DiscardShared(slots + next, slots + kMaxSlots);
    // The lowest are used first, which keeps the nodes on few pages.
    std::ranges::reverse(free_slots_);

    CompactCells();
}

// Compacts seldom enough for a constant amortised cost, but before the holes use up the spare room.
bool NodeStore::WorthCompacting() const {
    constexpr size_t kFewUnits = 4096;
    const size_t holes = memory_->cells_end - 1 - cell_budget_.held();
    return holes > kFewUnits + (cell_budget_.held() + end()) / 16;
}

// A cell is never copied over itself, since a kill would leave it in neither place. If the gap
// before it is too small, it goes by way of the end, which widens the gap for all that follow.
// That takes less than 2 * kMaxUnits there, however many processes it takes to finish.
void NodeStore::CompactCells() {
    struct Used {
        uint32_t link;
        uint32_t index;
    };
    std::vector<Used> used;
    for (uint32_t index = 1; index < end(); index++) {
        if (slot(index).link != 0) used.push_back({slot(index).link, index});
    }
    std::ranges::sort(used, {}, &Used::link);

    auto* const cells = memory_->cells.data();
    uint32_t next = 1;
    uint32_t last = used.empty() ? 1 : used.back().link + cell(used.back().link).units();
    for (size_t i = 0; i < used.size(); i++) {
        const auto [link, index] = used[i];
        const size_t units = cell(link).units();
        const bool overlaps = link != next && link - next < units;
        uint32_t& place = overlaps ? last : next;
        if (place != link) {
            std::copy_n(cells + link, units, cells + place);
            slot(index).link = place;
        }
        if (overlaps) used.push_back({place, index});
        place += units;
    }
    free_cells_ = {};
    memory_->cells_end = next;
    DiscardShared(cells + next, cells + kMaxCellUnits);
}

uint32_t NodeStore::end() const {
    return memory_->slots_end;
}

NodeStore::Slot& NodeStore::slot(uint32_t index) const {
    return memory_->slots[index];
}

NodeStore::Cell& NodeStore::cell(uint32_t link) const {
    return *reinterpret_cast<Cell*>(&memory_->cells[link]);
}

ErrnoOr<void> NodeStore::Admit(const Payer& payer) const {
    if (payer.need == Payer::kAdmitted) return {};
    const auto admits = [&payer](const UidBudget& budget, size_t reserve) {
        if (payer.need == Payer::kListed) return budget.Admits(payer.uid, 1);
        return budget.Admits(payer.uid, kShareRatio) || budget.AdmitsToReserve(payer.uid, reserve);
    };
    if (!admits(slot_budget_, kReservedSlots) || !admits(cell_budget_, kReservedUnits)) {
        return Fail(ENOMEM);
    }
    return {};
}

ErrnoOr<uint32_t> NodeStore::AllocateSlot() {
    if (free_slots_.empty()) {
        if (end() == kMaxSlots) return Fail(ENOMEM);
        free_slots_.push_back(memory_->slots_end++);
    }
    const uint32_t index = free_slots_.back();
    free_slots_.pop_back();
    // A new generation gives a new node id, so a stale id cannot reach this node.
    slot(index).generation = memory_->generations++;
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
    if (WorthCompacting()) CompactCells();
    const uint32_t link = memory_->cells_end;
    if (link + units > kMaxCellUnits - 2 * kMaxUnits) return Fail(ENOMEM);
    memory_->cells_end += units;
    return link;
}

// Every node has one cell, so this counts its slot too.
void NodeStore::Charge(uint32_t link) {
    const Cell& used = cell(link);
    slot_budget_.Take(used.uid, 1);
    cell_budget_.Take(used.uid, used.units());
}

void NodeStore::FreeCell(uint32_t link) {
    if (link == 0) return;
    const Cell& freed = cell(link);
    slot_budget_.Return(freed.uid, 1);
    cell_budget_.Return(freed.uid, freed.units());
    free_cells_[freed.units()].push_back(link);
}

NodeStore::Link NodeStore::GetLink(uint32_t index) const {
    Cell& found = cell(slot(index).link);
    return {.parent = found.parent,
            .name = {found.text(), found.length},
            .lower_name = {found.text() + (found.respelled ? found.length : 0), found.length},
            .unlinked = found.unlinked,
            .uid = found.uid};
}

ErrnoOr<void> NodeStore::SetLink(uint32_t index, const Link& link) {
    const size_t length = link.name.size();
    if (length > NAME_MAX || link.lower_name.size() != length) return Fail(ENAMETOOLONG);

    const bool respelled = link.name != link.lower_name;
    const uint32_t added = TRY(AllocateCell(Cell::UnitsFor(length, respelled)));
    Cell& written = cell(added);
    written = {link.parent, link.uid, static_cast<uint8_t>(length), respelled, link.unlinked};
    link.name.copy(written.text(), length);
    if (respelled) link.lower_name.copy(written.text() + length, length);

    Charge(added);
    FreeCell(slot(index).link.exchange(added));
    return {};
}

void NodeStore::MarkUnlinked(uint32_t index) {
    cell(slot(index).link).unlinked = true;
}

}  // namespace android::sdcardfs
