#include "ops/program.h"

#include <algorithm>
#include <cmath>
#include <map>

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

Program::Program(const Geometry & geometry, const std::vector<CellEdit> & edits, bool in_order) {
    int32_t slots = 0;
    for (const CellEdit & edit : edits) slots = std::max({slots, edit.from + 1, edit.to + 1});
    std::vector<bool> overwritten(slots);
    for (const CellEdit & edit : edits) overwritten[edit.to] = !in_order && edit.from != edit.to;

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
        const int32_t stage = overwritten[edit.from] ? staged++ : -1;
        steps.push_back(
            {edit.from, edit.to, edit.origin, edit.rotates ? row_for(edit.shift) : -1, edit.saves_origin, stage});
        overwritten[edit.to] = true;
    }
}

}  // namespace tide
