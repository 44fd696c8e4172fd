// Attention without a mask or a cache, for the models that we build ourselves.
#pragma once

#include <cmath>

#include "encoders/weight_file.h"

namespace tide {

// Its tensors are [width, positions].
struct Attention {
    Affine query, key, value, out;

    static Attention of(const WeightFile & file, const std::string & name) {
        const auto part = [&](const char * suffix) { return file.affine(name + "." + suffix); };
        return {part("query"), part("key"), part("value"), part("out")};
    }

    ggml_tensor * apply(ggml_context * ctx, int heads, bool is_flash, ggml_tensor * asking, ggml_tensor * keyed,
                        ggml_tensor * valued) const {
        const auto by_head = [&](const Affine & projection, ggml_tensor * input) {
            ggml_tensor * x = projection.linear(ctx, input);
            return ggml_permute(ctx, ggml_reshape_3d(ctx, x, x->ne[0] / heads, heads, x->ne[1]), 0, 2, 1, 3);
        };
        ggml_tensor *queries = by_head(query, asking), *keys = by_head(key, keyed), *values = by_head(value, valued);
        const float scale = 1 / std::sqrt(float(queries->ne[0]));
        ggml_tensor * mixed;
        if (is_flash) {
            mixed = ggml_flash_attn_ext(ctx, queries, ggml_cast(ctx, keys, GGML_TYPE_F16),
                                        ggml_cast(ctx, values, GGML_TYPE_F16), nullptr, scale, 0, 0);
            ggml_prec_set_acc(mixed, GGML_PREC_F32);
        } else {
            ggml_tensor * shares = ggml_soft_max_ext(ctx, ggml_mul_mat(ctx, keys, queries), nullptr, scale, 0);
            mixed = ggml_mul_mat(ctx, ggml_cont(ctx, ggml_transpose(ctx, values)), shares);
            mixed = ggml_cont(ctx, ggml_permute(ctx, mixed, 0, 2, 1, 3));
        }
        return out.linear(ctx, ggml_reshape_2d(ctx, mixed, asking->ne[0], asking->ne[1]));
    }
};

}  // namespace tide
