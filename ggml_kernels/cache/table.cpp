#include "cache/table.h"

#include <algorithm>
#include <numeric>

#include "require.h"

namespace tide {
namespace {

void check(const Position & position, Retention retention) {
    require(*std::min_element(position.begin(), position.end()) >= 0, "a position is negative");
    require(retention >= Retention::must_keep && retention <= Retention::recent, "no such retention class");
}

}  // namespace

std::vector<int32_t> Table::add(const std::vector<Position> & positions, Retention retention) {
    for (const Position & position : positions) check(position, retention);
    const std::vector<uint32_t> free = place(slots_, layout_, retention, int(positions.size()));
    require(free.size() == positions.size(), "the cache is full");

    std::vector<int32_t> ids;
    for (int32_t id = 0; ids.size() < free.size(); ++id) {
        if (cells_[id].slot >= 0) continue;
        cells_[id] = {int32_t(free[ids.size()]), positions[ids.size()], positions[ids.size()], false};
        slots_[cells_[id].slot] = retention;
        ids.push_back(id);
    }
    return ids;
}

void Table::remove(int32_t id) {
    slots_[at(id).slot] = Retention::none;
    cells_[id] = {};
}

std::vector<CellEdit> Table::keep(const std::vector<Survivor> & survivors) {
    Slots kept(slots_.size());
    for (const Survivor & survivor : survivors) {
        check(survivor.position, survivor.retention);
        Retention & slot = kept[at(survivor.id).slot];
        require(slot == Retention::none, "a cell is listed twice");
        slot = survivor.retention;
    }

    const std::vector<Move> moves = plan(kept, layout_);
    std::vector<int32_t> destination(slots_.size());
    std::iota(destination.begin(), destination.end(), 0);
    for (const Move & move : moves) destination[move.from] = move.to;

    std::vector<Cell> cells(cells_.size());
    std::vector<CellEdit> edits;
    for (const Survivor & survivor : survivors) {
        const Cell & old = cells_[survivor.id];
        const bool rotates = survivor.position != old.position;
        const Cell & cell =
            cells[survivor.id] = {destination[old.slot], survivor.position, old.written_at, old.has_origin || rotates};
        if (rotates || cell.slot != old.slot) {
            edits.push_back({old.slot, cell.slot, survivor.id, rotates, rotates && !old.has_origin, cell.shift()});
        }
    }
    std::sort(edits.begin(), edits.end(), [](const CellEdit & a, const CellEdit & b) { return a.from < b.from; });
    cells_ = std::move(cells);
    slots_ = after(kept, moves);
    return edits;
}

void Table::restore(const std::vector<Restored> & restored) {
    Table next(int(slots_.size()), layout_);
    for (const Restored & one : restored) {
        check(one.position, one.retention);
        require(size_t(one.id) < cells_.size() && size_t(one.slot) < slots_.size(), "a cell lies outside the cache");
        require(next.cells_[one.id].slot < 0 && next.slots_[one.slot] == Retention::none, "a cell is listed twice");
        Position written_at;
        for (int axis = 0; axis < 3; ++axis) {
            const int64_t at = int64_t{one.position[axis]} - one.shift[axis];
            require(at >= 0 && at <= INT32_MAX, "a cell's shift is out of range");
            written_at[axis] = int32_t(at);
        }
        next.cells_[one.id] = {one.slot, one.position, written_at, one.has_origin};
        next.slots_[one.slot] = one.retention;
    }
    *this = std::move(next);
}

const Cell & Table::at(int32_t id) const {
    require(id >= 0 && size_t(id) < cells_.size() && cells_[id].slot >= 0, "no such cell");
    return cells_[id];
}

std::vector<int32_t> Table::live_ids() const {
    std::vector<int32_t> ids(slots_.size(), -1);
    for (int32_t id = 0; id < int32_t(cells_.size()); ++id) {
        if (cells_[id].slot >= 0) ids[cells_[id].slot] = id;
    }
    ids.erase(std::remove(ids.begin(), ids.end(), -1), ids.end());
    return ids;
}

}  // namespace tide
