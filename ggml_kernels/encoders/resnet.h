// A ResNet of bottlenecks, with its batch norms folded into its weights.
//
// Channels come last, so every convolution is a matrix product with the rows that `ggml_get_rows` gathers.
#pragma once

#include <vector>

#include "encoders/inputs.h"
#include "encoders/weight_file.h"

namespace tide {

struct Picture {
    const uint8_t * rgb;
    int height, width;
};

struct ResNet {
    static constexpr int STRIDE = 32;  // pixels for each position of the result

    struct Bottleneck {
        Affine narrow, mix, widen, shortcut;  // `mix` is 3 x 3, and `shortcut` may be absent
        bool halves;
    };

    explicit ResNet(const WeightFile & file);

    // Returns [channels, positions].
    ggml_tensor * features(ggml_context * ctx, Inputs & inputs, const Picture & picture) const;

    // The 7 x 7 convolution of stride 2, as one that gives 2 x 2 of its results from 9 x 9 pixels. That
    // fills the matrix product's chunk of 256 values, and the picture is copied less than half as often.
    Affine stem;
    std::vector<Bottleneck> blocks;
};

}  // namespace tide
