// Which cell lies in which slot, and how far its key has been rotated. No tensor is touched here.
#pragma once

#include <vector>

#include "cache/pages.h"
#include "ops/ops.h"

namespace tide {

struct Cell {
    int32_t slot = -1;  // -1 while the id is free
    Position position{}, written_at{};
    bool has_origin = false;

    Position shift() const {
        return {position[0] - written_at[0], position[1] - written_at[1], position[2] - written_at[2]};
    }
};

struct Survivor {
    int32_t id;
    Position position;
    Retention retention;
};

struct Restored : Survivor {
    int32_t slot;
    Position shift;
    bool has_origin;
};

class Table {
  public:
    // Precondition: `size` is a multiple of PAGE.
    Table(int size, Layout layout) : layout_(layout), slots_(size), cells_(size) {}

    // Places new cells and returns their ids. Throws, changing nothing, if they do not fit.
    std::vector<int32_t> add(const std::vector<Position> & positions, Retention retention);

    void remove(int32_t id);

    // Removes every other cell and moves the survivors as the layout plans. Returns what the tensors
    // need to follow, by ascending source slot. Throws, changing nothing, on a bad survivor.
    std::vector<CellEdit> keep(const std::vector<Survivor> & survivors);

    // Replaces every cell. Throws, changing nothing, on a bad one.
    void restore(const std::vector<Restored> & restored);

    // Throws if `id` is not live.
    const Cell & at(int32_t id) const;

    // In the order of their slots.
    std::vector<int32_t> live_ids() const;

    const Slots & slots() const { return slots_; }

  private:
    Layout layout_;
    Slots slots_;
    std::vector<Cell> cells_;  // by id
};

}  // namespace tide
