// The rotation that llama.cpp gives keys and values before it quantises them.
#pragma once

#include <cmath>
#include <cstddef>

namespace tide {

// The orthonormal Walsh-Hadamard transform of each block of `size`, eight or more. It is its own inverse.
// Static, so that each file's copy has that file's instruction set.
static inline void hadamard(float * values, size_t count, int size) {
    const float scale = 1.0f / std::sqrt(float(size));
    for (float * x = values; x < values + count; x += 8) {
        const float a[8] = {x[0] + x[1], x[0] - x[1], x[2] + x[3], x[2] - x[3],
                            x[4] + x[5], x[4] - x[5], x[6] + x[7], x[6] - x[7]};
        const float b[8] = {a[0] + a[2], a[1] + a[3], a[0] - a[2], a[1] - a[3],
                            a[4] + a[6], a[5] + a[7], a[4] - a[6], a[5] - a[7]};
        for (int i = 0; i < 4; ++i) x[i] = (b[i] + b[i + 4]) * scale, x[i + 4] = (b[i] - b[i + 4]) * scale;
    }
    for (int gap = 8; gap < size; gap *= 2) {
        for (size_t first = 0; first < count; first += 2 * gap) {
            float * __restrict low = values + first;
            float * __restrict high = low + gap;
            for (int i = 0; i < gap; ++i) {
                const float difference = low[i] - high[i];
                low[i] += high[i];
                high[i] = difference;
            }
        }
    }
}

}  // namespace tide
