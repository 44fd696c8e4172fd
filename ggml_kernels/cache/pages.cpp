#include "cache/pages.h"

#include <algorithm>

namespace tide {
namespace {

int pages_in(int cells) { return (cells + PAGE - 1) / PAGE; }

int count_in(const Slots & slots, int first, int size, Retention retention) {
    return int(std::count(slots.begin() + first, slots.begin() + first + size, retention));
}

int live_in(const Slots & slots, int first, int size) { return size - count_in(slots, first, size, Retention::none); }

bool admits(Retention page, Retention cell) { return page == Retention::none || page == cell; }

// Closes every hole from slot `first` on, keeping the cells' order.
std::vector<Move> pack(const Slots & slots, int first) {
    std::vector<Move> moves;
    for (int32_t from = first, to = first; from < int(slots.size()); ++from) {
        if (slots[from] == Retention::none) continue;
        if (from != to) moves.push_back({from, to});
        ++to;
    }
    return moves;
}

// Packs the shortest tail that saves SUFFIX_GAIN pages.
std::vector<Move> plan_suffix(const Slots & slots) {
    const int span = footprint(slots).span;
    for (int first = span - 1, live = 0; first >= 0; --first) {
        live += slots[first] != Retention::none;
        if (pages_in(first + live) + SUFFIX_GAIN <= pages_in(span)) return pack(slots, first);
    }
    return {};
}

// Empties subblocks into earlier holes, on a copy of the table.
class Evacuation {
  public:
    explicit Evacuation(const Slots & slots) : slots_(slots), settled_(slots.size() / PAGE) {
        for (int page = 0; page < int(settled_.size()); ++page) classes_.push_back(page_class(slots, page));
    }

    // Moves all the cells of [first, first + size) to earlier pages, or none of them.
    bool empty(int first, int size) {
        if (settled_[first / PAGE]) return false;
        Evacuation trial = *this;
        int next_hole[4] = {};
        for (int from = first; from < first + size; ++from) {
            const Retention cell = slots_[from];
            if (cell == Retention::none) continue;
            int & to = next_hole[int(cell)];
            while (to / PAGE < first / PAGE && !trial.takes(to, cell)) ++to;
            if (to / PAGE == first / PAGE) return false;
            trial.move(from, to);
        }
        *this = std::move(trial);
        return true;
    }

    const std::vector<Move> & moves() const { return moves_; }

  private:
    bool takes(int slot, Retention cell) const {
        return slots_[slot] == Retention::none && admits(classes_[slot / PAGE], cell);
    }

    void move(int from, int to) {
        classes_[to / PAGE] = slots_[from];
        settled_[to / PAGE] = true;
        std::swap(slots_[from], slots_[to]);
        moves_.push_back({from, to});
    }

    Slots slots_;
    std::vector<Retention> classes_;
    std::vector<bool> settled_;  // pages that have received cells, so that no cell moves twice
    std::vector<Move> moves_;
};

// Works down from the last page. In the paper full pages always stay; here one moves if it ends
// the span, because the newest units fill the last pages and would otherwise pin the span there.
std::vector<Move> plan_paged(const Slots & slots) {
    const Footprint before = footprint(slots);
    Evacuation evacuation(slots);
    bool ends_span = true;
    for (int first = (pages_in(before.span) - 1) * PAGE; first > 0; first -= PAGE) {
        const int live = live_in(slots, first, PAGE);
        if (live == PAGE && !ends_span) continue;
        if (evacuation.empty(first, PAGE)) continue;
        if (live < PAGE) evacuation.empty(first + SUBBLOCK, SUBBLOCK);
        ends_span = false;
    }
    const Footprint then = footprint(after(slots, evacuation.moves()));
    const bool pays =
        then.pages < before.pages || then.subblocks < before.subblocks || pages_in(then.span) < pages_in(before.span);
    return pays ? evacuation.moves() : std::vector<Move>{};
}

}  // namespace

Footprint footprint(const Slots & slots) {
    Footprint result;
    for (int first = 0; first < int(slots.size()); first += SUBBLOCK) {
        const int live = live_in(slots, first, SUBBLOCK);
        result.cells += live;
        result.subblocks += live > 0;
        result.pages += first % PAGE == 0 && live_in(slots, first, PAGE) > 0;
    }
    const auto last =
        std::find_if(slots.rbegin(), slots.rend(), [](Retention cell) { return cell != Retention::none; });
    result.span = int(slots.rend() - last);
    return result;
}

Retention page_class(const Slots & slots, int page) {
    const auto holds = [&](Retention retention) { return count_in(slots, page * PAGE, PAGE, retention); };
    if (holds(Retention::none) == PAGE) return Retention::none;
    if (holds(Retention::must_keep)) return Retention::must_keep;
    return holds(Retention::recent) && holds(Retention::none) ? Retention::recent : Retention::history;
}

std::vector<uint32_t> place(const Slots & slots, Layout layout, Retention retention, int count) {
    std::vector<uint32_t> chosen, others;
    for (int page = 0; page < int(slots.size()) / PAGE && int(chosen.size()) < count; ++page) {
        const bool welcome = layout != Layout::paged || admits(page_class(slots, page), retention);
        for (int slot = page * PAGE; slot < (page + 1) * PAGE; ++slot) {
            if (slots[slot] == Retention::none) (welcome ? chosen : others).push_back(slot);
        }
    }
    chosen.insert(chosen.end(), others.begin(), others.end());
    chosen.resize(std::min<size_t>(chosen.size(), count));
    return chosen;
}

std::vector<Move> plan(const Slots & slots, Layout layout) {
    switch (layout) {
        case Layout::paged: return plan_paged(slots);
        case Layout::suffix: return plan_suffix(slots);
        case Layout::eager: return pack(slots, 0);
        default: return {};
    }
}

Slots after(const Slots & slots, const std::vector<Move> & moves) {
    Slots result = slots;
    for (const Move & move : moves) result[move.from] = Retention::none;
    for (const Move & move : moves) result[move.to] = slots[move.from];
    return result;
}

}  // namespace tide
