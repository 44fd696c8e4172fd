// OmniPage (OmniTide, arXiv 2609.34653): where new cells go and which survivors move.
// Bookkeeping only; no tensor is touched here.
#pragma once

#include <cstdint>
#include <vector>

namespace tide {

constexpr int PAGE = 64;        // cells in an attention tile
constexpr int SUBBLOCK = 32;    // the part of a tile that Metal can skip on its own
constexpr int SUFFIX_GAIN = 4;  // pages that `suffix` must save: upstream pads the span to this

// Of a cell, as its policy sees it; `none` is a hole. Also of a page, by `page_class`.
enum class Retention : int8_t { none, must_keep, history, recent };

enum class Layout { native, paged, suffix, eager };

// The class of the cell in each slot. Its size is a multiple of PAGE.
using Slots = std::vector<Retention>;

struct Move {
    int32_t from, to;
};

struct Footprint {
    int cells = 0, span = 0, pages = 0, subblocks = 0;
};

Footprint footprint(const Slots & slots);

// A page takes the class of what it holds. A full page is promoted from recent to history, as
// nothing more can join it.
Retention page_class(const Slots & slots, int page);

// Free slots for `count` new cells; fewer if the cache is full.
std::vector<uint32_t> place(const Slots & slots, Layout layout, Retention retention, int count);

// The moves that `layout` wants after an eviction, or none if they would not pay. They happen at
// once: a slot may be both a source and a destination.
std::vector<Move> plan(const Slots & slots, Layout layout);

Slots after(const Slots & slots, const std::vector<Move> & moves);

}  // namespace tide
