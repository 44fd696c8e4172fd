// Reads chosen rows of a cache tensor, on whichever device it lies.
#pragma once

#include <numeric>

#include "ops/tensors.h"

namespace tide {

// Writes a row of floats for each of `slots`. Only those rows are copied, each run of neighbours at once.
inline void read_rows(const ggml_tensor * tensor, const std::vector<int32_t> & slots, bool transposed, float * rows) {
    std::vector<size_t> order(slots.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return slots[a] < slots[b]; });

    const size_t width = tensor->ne[0], bytes = tensor->nb[transposed ? 0 : 1], pieces = transposed ? width : 1;
    std::vector<char> stored;  // [piece][slot]
    for (size_t first = 0, count; first < order.size(); first += count) {
        const int32_t slot = slots[order[first]];
        for (count = 1; first + count < order.size() && slots[order[first + count]] == slot + int32_t(count);) ++count;
        stored.resize(pieces * count * bytes);
        ggml_backend_tensor_get_2d(tensor, stored.data(), slot * bytes, count * bytes, pieces, tensor->ne[1] * bytes,
                                   count * bytes);
        for (size_t i = 0; i < count; ++i) {
            for (size_t piece = 0; piece < pieces; ++piece) {
                to_float(tensor->type, &stored[(piece * count + i) * bytes], rows + order[first + i] * width + piece,
                         width / pieces);
            }
        }
    }
}

}  // namespace tide
