// Cell edits as the flat tables that the fused kernels read.
#pragma once

#include <vector>

#include "gpu/step.h"
#include "ops/ops.h"

namespace tide {

// First the cells move, and then the keys are rotated where they lie.
//
// Moves form chains, in which each slot takes the cell of the next. Chains share no slot, so they can run at
// once with no copy of the cache. One that ends in its own first slot is a cycle.
struct Program {
    std::vector<int32_t> slots;      // of all chains
    std::vector<int32_t> starts{0};  // of each chain in `slots`, and the end of the last
    std::vector<TideTurn> turns;
    std::vector<float> rotations;  // [distinct shift][rotary / 2][cos, sin]

    Program(const Geometry & geometry, const std::vector<CellEdit> & edits);

    int chains() const { return int(starts.size()) - 1; }

  private:
    void add_chains(const std::vector<CellEdit> & edits);
    void add_turns(const Geometry & geometry, const std::vector<CellEdit> & edits);
};

}  // namespace tide
