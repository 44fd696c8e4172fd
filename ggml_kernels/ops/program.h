// Cell edits as the flat tables that the fused kernels read.
#pragma once

#include <vector>

#include "gpu/step.h"
#include "ops/ops.h"

namespace tide {

struct Program {
    std::vector<TideStep> steps;
    std::vector<float> rotations;  // [distinct shift][rotary / 2][cos, sin]
    int32_t staged = 0;            // steps whose source must be copied aside before any step runs

    // `in_order` promises that steps run one after another, so that fewer sources need staging.
    Program(const Geometry & geometry, const std::vector<CellEdit> & edits, bool in_order);
};

}  // namespace tide
