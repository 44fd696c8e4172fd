#include "encoders/resnet.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace tide {
namespace {

constexpr int STAGES = 4;
constexpr int STEM_STRIDE = 4, STEM_SIDE = 9, STEM_PADDING = 3, STEM_VALUES = 256;
constexpr float MEANS[] = {0.485f, 0.456f, 0.406f}, DEVIATIONS[] = {0.229f, 0.224f, 0.225f};  // ImageNet's

std::vector<float> stem_patches(const Picture & picture) {
    const int across = 3 * (picture.width + STEM_SIDE);
    std::vector<float> padded(size_t(across) * (picture.height + STEM_SIDE));
    for (int y = 0; y < picture.height; ++y) {
        float * row = &padded[size_t(y + STEM_PADDING) * across + 3 * STEM_PADDING];
        const uint8_t * levels = picture.rgb + size_t(y) * picture.width * 3;
        for (int x = 0; x < 3 * picture.width; x += 3) {
            for (int c = 0; c < 3; ++c) row[x + c] = (levels[x + c] * (1 / 255.0f) - MEANS[c]) * (1 / DEVIATIONS[c]);
        }
    }
    std::vector<float> patches(size_t(picture.height / STEM_STRIDE) * (picture.width / STEM_STRIDE) * STEM_VALUES);
    float * patch = patches.data();
    for (int y = 0; y < picture.height; y += STEM_STRIDE) {
        for (int x = 0; x < picture.width; x += STEM_STRIDE, patch += STEM_VALUES) {
            for (int dy = 0; dy < STEM_SIDE; ++dy)
                std::copy_n(&padded[size_t(y + dy) * across + 3 * x], 3 * STEM_SIDE, patch + dy * 3 * STEM_SIDE);
        }
    }
    return patches;
}

// Between blocks, tensors are [channels, height * width + 1]. The spare row stands for all padding.
struct ResNetGraph {
    ggml_context * ctx;
    Inputs & inputs;
    int height, width;
    std::map<std::tuple<int, int, int>, ggml_tensor *> windows{};

    // Not every back end has the larger of two tensors as an operation.
    ggml_tensor * larger(ggml_tensor * a, ggml_tensor * b) const {
        return a ? ggml_add(ctx, a, ggml_relu(ctx, ggml_sub(ctx, b, a))) : b;
    }

    // The largest of three rows of `x`, which `row_at(y, x, step)` names for each place and for steps of -1 to 1.
    template <typename RowAt> ggml_tensor * largest(ggml_tensor * x, int rows, const RowAt & row_at) const {
        ggml_tensor * result = nullptr;
        for (int step = -1; step <= 1; ++step) {
            std::vector<int32_t> indices(rows * width + 1);
            for (int i = 0; i < rows * width; ++i) indices[i] = row_at(i / width, i % width, step);
            result = larger(result, ggml_get_rows(ctx, x, inputs.add_indices(std::move(indices))));
        }
        return result;
    }

    // The 3 x 3 maximum of stride 2, across and then down.
    ggml_tensor * pooled(ggml_tensor * fours) const {
        ggml_tensor * single = ggml_reshape_2d(ctx, fours, fours->ne[0] / 4, fours->ne[1] * 4);
        ggml_tensor * across = largest(single, 2 * height, [&](int y, int x, int step) {
            const int column = std::max(2 * x + step, 0);
            return (y / 2 * width + column / 2) * 4 + y % 2 * 2 + column % 2;
        });
        return largest(across, height, [&](int y, int x, int step) { return std::max(2 * y + step, 0) * width + x; });
    }

    // For each place of the result, the rows within `reach` of it, side by side.
    ggml_tensor * gathered(ggml_tensor * x, int reach, int stride) {
        const int spare = height * width, side = 2 * reach + 1;
        ggml_tensor *& indices = windows[{spare, reach, stride}];
        if (!indices) {
            std::vector<int32_t> rows;
            for (int y = 0; y < height; y += stride) {
                for (int x = 0; x < width; x += stride) {
                    for (int i = 0; i < side * side; ++i) {
                        const int row = y + i / side - reach, column = x + i % side - reach;
                        const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
                        rows.push_back(is_inside ? row * width + column : spare);
                    }
                }
            }
            rows.insert(rows.end(), side * side, spare);
            indices = inputs.add_indices(std::move(rows));
        }
        return ggml_reshape_2d(ctx, ggml_get_rows(ctx, x, indices), x->ne[0] * side * side,
                               indices->ne[0] / (side * side));
    }

    ggml_tensor * with_zero_padding(ggml_tensor * x) const {
        return ggml_set_rows(ctx, x, inputs.add(std::vector<float>(x->ne[0]), x->ne[0]),
                             inputs.add_indices({height * width}));
    }

    ggml_tensor * through(const ResNet::Bottleneck & block, ggml_tensor * x) {
        const int stride = block.halves ? 2 : 1;
        ggml_tensor * narrow = with_zero_padding(ggml_relu(ctx, block.narrow.linear(ctx, x)));
        ggml_tensor * mixed = ggml_relu(ctx, block.mix.linear(ctx, gathered(narrow, 1, stride)));
        if (block.halves) x = gathered(x, 0, stride);
        if (block.shortcut.weight) x = block.shortcut.linear(ctx, x);
        height /= stride, width /= stride;
        return ggml_relu(ctx, ggml_add(ctx, x, block.widen.linear(ctx, mixed)));
    }
};

}  // namespace

ResNet::ResNet(const WeightFile & file) : stem(file.affine("stem")) {
    for (int stage = 0; stage < STAGES; ++stage) {
        for (int index = 0;; ++index) {
            const std::string name = "stage." + std::to_string(stage) + "." + std::to_string(index) + ".";
            if (index > 0 && !file.has(name + "mix.weight")) break;
            blocks.push_back({file.affine(name + "narrow"), file.affine(name + "mix"), file.affine(name + "widen"),
                              index == 0 ? file.affine(name + "shortcut") : Affine{}, stage > 0 && index == 0});
        }
    }
}

ggml_tensor * ResNet::features(ggml_context * ctx, Inputs & inputs, const Picture & picture) const {
    ResNetGraph graph{ctx, inputs, picture.height / STEM_STRIDE, picture.width / STEM_STRIDE};
    ggml_tensor * x = graph.pooled(ggml_relu(ctx, stem.linear(ctx, inputs.add(stem_patches(picture), STEM_VALUES))));
    for (const Bottleneck & block : blocks) x = graph.through(block, x);
    return ggml_view_2d(ctx, x, x->ne[0], x->ne[1] - 1, x->nb[1], 0);
}

}  // namespace tide
