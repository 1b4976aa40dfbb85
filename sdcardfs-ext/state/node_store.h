// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "state/shared.h"
#include "state/uid_budget.h"
#include "util/errno_or.h"

namespace android::sdcardfs {

// The uid whose budget a new node counts against, and how strict the limit is.
struct Payer {
    enum Need : uint8_t {
        // For FUSE_READDIRPLUS, which may use only half of the free room, to leave some for
        // lookups.
        kListed,
        kAsked,
        // Admit() passed before the lower tree was changed, so it is not refused now.
        kAdmitted,
    };

    uid_t uid;
    Need need = kAsked;
};

// The memory of a node table: shared, and with no pointers in it, so that another process can take
// it over. Its owner may be killed between any two instructions, because each change takes effect
// with one store, to Slot::link, and the free lists and shares are worked out again from the links
// in use. Not thread-safe.
class NodeStore {
  public:
    struct Slot {
        // Zero while the slot is free.
        std::atomic<uint32_t> link;
        uint32_t generation;
        uint64_t lookups;
        uint64_t lower_ino;
        uint64_t data_stamp;
        uint32_t type;
        // Recounted by whoever takes the table over.
        uint32_t children;
    };

    // Where a node is. The names have the same length, and point into the store until its next
    // change.
    struct Link {
        uint32_t parent;
        std::string_view name;
        std::string_view lower_name;
        bool unlinked;
        // Whose budget the node counts against.
        uid_t uid;
    };

    NodeStore();

    // Rebuilds the free lists and budgets, compacts the names, and frees the pages that no node is
    // on.
    void Tidy();

    // Slots from 1 up to, but not including, this one have been used.
    uint32_t end() const;
    Slot& slot(uint32_t index) const;

    // Gives ENOMEM once the uid has used its share of the nodes or of the room for names.
    ErrnoOr<void> Admit(const Payer& payer) const;

    // The slot stays free until it is given a link.
    ErrnoOr<uint32_t> AllocateSlot();
    void FreeSlot(uint32_t index);

    Link GetLink(uint32_t index) const;
    ErrnoOr<void> SetLink(uint32_t index, const Link& link);
    void MarkUnlinked(uint32_t index);

  private:
    struct Cell;

    // Cells come in multiples of this many bytes.
    static constexpr size_t kUnit = 16;
    static constexpr size_t kMaxUnits = 33;

    // One uid can use at most 8/9 of what the others have left free. Alone, that is 2^22 nodes or
    // 2^24 units.
    static constexpr uint32_t kShareRatio = 8;
    static constexpr uint32_t kSharedSlots = (1U << 22) / kShareRatio * (kShareRatio + 1);
    static constexpr uint32_t kSharedUnits = (1U << 24) / kShareRatio * (kShareRatio + 1);

    static constexpr uint32_t kReservedSlots = 1U << 20;
    static constexpr uint32_t kReservedUnits = 1U << 22;
    // Only address space: pages are allocated as they are first used. What is not shared out is
    // for requests that were admitted at once, and for the holes between cells.
    static constexpr uint32_t kMaxSlots = kSharedSlots + kReservedSlots + 1024;
    static constexpr uint32_t kMaxCellUnits = (kSharedUnits + kReservedUnits) / 8 * 9;

    struct Memory {
        uint32_t slots_end;
        uint32_t cells_end;
        uint32_t generations;
        std::array<Slot, kMaxSlots> slots;
        std::array<std::array<std::byte, kUnit>, kMaxCellUnits> cells;
    };

    Cell& cell(uint32_t link) const;
    ErrnoOr<uint32_t> AllocateCell(size_t units);
    void Charge(uint32_t link);
    void FreeCell(uint32_t link);
    bool WorthCompacting() const;
    void CompactCells();

    Shared<Memory> memory_;
    std::vector<uint32_t> free_slots_;
    std::array<std::vector<uint32_t>, kMaxUnits + 1> free_cells_;
    UidBudget slot_budget_{kSharedSlots};
    UidBudget cell_budget_{kSharedUnits};
};

}  // namespace android::sdcardfs
