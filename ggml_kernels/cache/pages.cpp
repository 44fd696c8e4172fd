#include "cache/pages.h"

#include <algorithm>
#include <numeric>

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

// Moves cells to earlier holes on a copy of the table. However often a cell is moved here, the
// plan moves it once.
class Simulation {
  public:
    explicit Simulation(const Slots & slots) : slots_(slots), source_(slots.size()) {
        std::iota(source_.begin(), source_.end(), 0);
        for (int page = 0; page < int(slots.size()) / PAGE; ++page) {
            pages_.push_back({page_class(slots, page), live_in(slots, page * PAGE, PAGE)});
        }
    }

    // In the paper full pages always stay. Here one moves if it ends the span, because the newest
    // units fill the last pages and would otherwise pin the span there.
    bool empty_last_page() {
        int last = int(pages_.size()) - 1;
        while (last > 0 && !pages_[last].live) --last;
        return evacuate(last, true);
    }

    // The page with the fewest cells costs least to free.
    bool empty_sparsest_page() {
        std::vector<int> order(pages_.size());
        std::iota(order.rbegin(), order.rend(), 0);
        std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return pages_[a].live < pages_[b].live; });
        return std::any_of(order.begin(), order.end(),
                           [&](int page) { return pages_[page].live < PAGE && evacuate(page, false); });
    }

    // Fills what holes are left, under a page for each class, with the last cells of any class. Left
    // open, as in the paper, they keep one more page active than `eager` does.
    void close_gaps() {
        for (int32_t to = 0, from = int32_t(slots_.size()) - 1; to < from;) {
            if (slots_[to] != Retention::none) {
                ++to;
            } else if (slots_[from] == Retention::none) {
                --from;
            } else {
                apply({from, to});
            }
        }
    }

    std::vector<Move> moves() const {
        std::vector<Move> moves;
        for (int32_t to = 0; to < int(slots_.size()); ++to) {
            if (slots_[to] != Retention::none && source_[to] != to) moves.push_back({source_[to], to});
        }
        return moves;
    }

  private:
    struct Page {
        Retention retention;
        int live;
    };

    void apply(const Move & move) {
        std::swap(slots_[move.from], slots_[move.to]);
        source_[move.to] = source_[move.from];
    }

    // Moves all the cells of page `home` to earlier pages of their class, or none. Returns whether any moved.
    bool evacuate(int home, bool may_open_pages) {
        std::vector<Page> pages = pages_;
        std::vector<Move> moves;
        int next_hole[4] = {};  // for each class
        for (int from = home * PAGE; from < (home + 1) * PAGE; ++from) {
            const Retention cell = slots_[from];
            if (cell == Retention::none) continue;
            const auto takes = [&](const Page & page) {
                return page.live < PAGE && admits(page.retention, cell) && (page.live || may_open_pages);
            };
            int & to = next_hole[int(cell)];
            while (to / PAGE < home && !takes(pages[to / PAGE])) to = (to / PAGE + 1) * PAGE;
            if (to / PAGE == home) return false;
            while (slots_[to] != Retention::none) ++to;
            pages[to / PAGE] = {cell, pages[to / PAGE].live + 1};
            moves.push_back({from, to++});
        }
        for (const Move & move : moves) apply(move);
        pages_ = std::move(pages);
        pages_[home] = {Retention::none, 0};
        return !moves.empty();
    }

    Slots slots_;
    std::vector<int32_t> source_;  // where the cell in each slot really is
    std::vector<Page> pages_;
};

std::vector<Move> plan_paged(const Slots & slots) {
    Simulation simulation(slots);
    while (simulation.empty_last_page() || simulation.empty_sparsest_page()) continue;
    simulation.close_gaps();

    const std::vector<Move> moves = simulation.moves();
    const Footprint before = footprint(slots), then = footprint(after(slots, moves));
    const bool pays =
        then.pages < before.pages || then.subblocks < before.subblocks || pages_in(then.span) < pages_in(before.span);
    return pays ? moves : std::vector<Move>{};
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
    const int last_page = pages_in(footprint(slots).span) - 1;
    std::vector<uint32_t> chosen, others;
    for (int page = 0; page < int(slots.size()) / PAGE && int(chosen.size()) < count; ++page) {
        const Retention held = page_class(slots, page);
        // The page that ends the span turns recent as cells join it; passing it over would only leave a gap.
        const bool welcome =
            layout != Layout::paged || admits(held, retention) || (page == last_page && held == Retention::history);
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
