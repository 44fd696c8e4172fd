#include "ops/program.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace tide {
namespace {

// Which of t, y and x rotates a pair of values; 3 is M-RoPE's spare axis, which stays at zero.
int axis_of(const Geometry & geometry, int pair) {
    if (!(geometry.rope_mode & GGML_ROPE_TYPE_MROPE)) return 0;
    const auto & sections = geometry.sections;
    int sector = pair % (sections[0] + sections[1] + sections[2] + sections[3]);
    if (geometry.rope_mode == GGML_ROPE_TYPE_IMROPE) return sector < 3 * sections[sector % 3] ? sector % 3 : 3;
    int axis = 0;
    while (sector >= sections[axis]) sector -= sections[axis++];
    return axis;
}

}  // namespace

Program::Program(const Geometry & geometry, const std::vector<CellEdit> & edits) {
    add_chains(edits);
    add_turns(geometry, edits);
}

void Program::add_chains(const std::vector<CellEdit> & edits) {
    int32_t size = 0;
    for (const CellEdit & edit : edits) size = std::max({size, edit.from + 1, edit.to + 1});
    std::vector<int32_t> source_of(size, -1);
    std::vector<bool> is_source(size);
    for (const CellEdit & edit : edits) {
        if (edit.from != edit.to) source_of[edit.to] = edit.from, is_source[edit.from] = true;
    }
    // A chain begins at a slot whose own cell goes nowhere. What is left after those is cycles.
    for (bool in_cycles : {false, true}) {
        for (int32_t head = 0; head < size; ++head) {
            if (source_of[head] < 0 || is_source[head] != in_cycles) continue;
            for (int32_t slot = head; slot >= 0; slot = std::exchange(source_of[slot], -1)) slots.push_back(slot);
            starts.push_back(int32_t(slots.size()));
        }
    }
}

void Program::add_turns(const Geometry & geometry, const std::vector<CellEdit> & edits) {
    std::vector<double> frequencies;
    for (int pair = 0; pair < geometry.rotary / 2; ++pair) {
        frequencies.push_back(geometry.freq_scale *
                              std::pow(double(geometry.freq_base), -2.0 * pair / geometry.rotary));
    }
    std::map<Position, int32_t> rows;
    const auto row_for = [&](const Position & shift) {
        const auto [entry, is_new] = rows.try_emplace(shift, int32_t(rows.size()));
        for (int pair = 0; is_new && pair < geometry.rotary / 2; ++pair) {
            const int axis = axis_of(geometry, pair);
            const double angle = axis < 3 ? shift[axis] * frequencies[pair] : 0.0;
            rotations.insert(rotations.end(), {float(std::cos(angle)), float(std::sin(angle))});
        }
        return entry->second;
    };

    for (const CellEdit & edit : edits) {
        if (edit.rotates) turns.push_back({edit.to, edit.origin, row_for(edit.shift), edit.saves_origin});
    }
}

}  // namespace tide
