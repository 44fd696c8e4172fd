#include "encoders/tile.h"

#include "ggml-cpu.h"
#include "mtmd-graph.h"
#include "ops/tensors.h"

namespace tide {
namespace {

// Patches come token by token, so the pixel shuffle before the projector is only a reshape.
struct TileGraph : mtmd_graph {
    ggml_tensor *patches, *places, *output = nullptr;

    TileGraph(mtmd_subcontext & vision, const mtmd_image_f32 & size, int64_t count)
        : mtmd_graph(&vision, size),
          patches(ggml_new_tensor_2d(ctx0, GGML_TYPE_F32, 3 * patch_size * patch_size, count)),
          places(ggml_new_tensor_1d(ctx0, GGML_TYPE_I32, count)) {
        ggml_set_input(patches);
        ggml_set_input(places);
    }

    ggml_tensor * linear(ggml_tensor * weight, ggml_tensor * bias, ggml_tensor * x) const {
        return bias ? ggml_add(ctx0, build_mm(weight, x), bias) : build_mm(weight, x);
    }

    ggml_tensor * heads(ggml_tensor * x) const { return ggml_reshape_3d(ctx0, x, d_head, n_head, x->ne[1]); }

    ggml_tensor * attend(int il, ggml_tensor * x) const {
        const mtmd_layer & layer = model.layers[il];
        return build_attn(layer.o_w, layer.o_b, heads(linear(layer.q_w, layer.q_b, x)),
                          heads(linear(layer.k_w, layer.k_b, x)), heads(linear(layer.v_w, layer.v_b, x)), nullptr,
                          kq_scale, il);
    }

    ggml_cgraph * build() override {
        ggml_tensor * kernel = ggml_reshape_2d(ctx0, model.patch_embeddings_0, patches->ne[0], n_embd);
        ggml_tensor * x = ggml_add(ctx0, linear(kernel, model.patch_bias, patches),
                                   ggml_get_rows(ctx0, resize_position_embeddings(GGML_SCALE_MODE_BILINEAR), places));
        for (int il = 0; il < n_layer; ++il) {
            const mtmd_layer & layer = model.layers[il];
            x = ggml_add(ctx0, attend(il, build_norm(x, layer.ln_1_w, layer.ln_1_b, NORM_TYPE_NORMAL, eps, il)), x);
            ggml_tensor * fed =
                build_ffn(build_norm(x, layer.ln_2_w, layer.ln_2_b, NORM_TYPE_NORMAL, eps, il), layer.ff_up_w,
                          layer.ff_up_b, nullptr, nullptr, layer.ff_down_w, layer.ff_down_b, hparams.ffn_op, il);
            x = ggml_add(ctx0, fed, x);
        }
        x = build_norm(x, model.post_ln_w, model.post_ln_b, NORM_TYPE_NORMAL, eps, -1);
        const int merged = hparams.n_merge * hparams.n_merge;
        output = build_mm(model.mm_fc_w, ggml_reshape_2d(ctx0, x, n_embd * merged, x->ne[1] / merged));
        ggml_set_output(output);
        ggml_build_forward_expand(gf, output);
        // The feed-forward's first product gives the most error, and without VNNI the rounding is coarser.
        allow_8_bits(gf, ggml_cpu_has_avx512_vnni() ? INT64_MAX : n_embd);
        return gf;
    }
};

// Returns the index of each patch, token by token, in the picture's grid of patches.
std::vector<int32_t> places_of(int merge, int rows, int columns) {
    std::vector<int32_t> places;
    for (int token = 0; token < rows * columns / (merge * merge); ++token) {
        const int corner = token / (columns / merge) * merge * columns + token % (columns / merge) * merge;
        for (int i = 0; i < merge * merge; ++i) places.push_back(corner + i / merge * columns + i % merge);
    }
    return places;
}

// Returns [place][channel][y][x], normalised.
std::vector<float> cut_patches(const mtmd_hparams & hparams, const uint8_t * pixels, int width,
                               const std::vector<int32_t> & places) {
    const int side = hparams.patch_size, columns = width / side;
    std::vector<float> patches(places.size() * 3 * side * side);
    float * out = patches.data();
    for (int32_t place : places) {
        const uint8_t * corner = pixels + 3 * side * (size_t(place / columns) * width + place % columns);
        for (int c = 0; c < 3; ++c) {
            for (int y = 0; y < side; ++y) {
                for (int x = 0; x < side; ++x)
                    *out++ = (corner[3 * (y * width + x) + c] / 255.0f - hparams.image_mean[c]) / hparams.image_std[c];
            }
        }
    }
    return patches;
}

}  // namespace

void encode_tile(mtmd_subcontext & vision, const uint8_t * pixels, int height, int width, float * embeddings) {
    const mtmd_model & model = vision.model;
    const mtmd_hparams & hparams = model.hparams;
    const auto is_plain = [](const mtmd_layer & layer) { return layer.q_w && layer.k_w && layer.v_w; };
    require(!model.pre_ln_w && model.post_ln_w && std::all_of(model.layers.begin(), model.layers.end(), is_plain),
            "the vision encoder is not of SmolVLM2's kind");
    mtmd_image_f32 size;
    size.set_size({width, height}, true, false);
    const std::vector<int32_t> places =
        places_of(hparams.n_merge, height / hparams.patch_size, width / hparams.patch_size);

    ggml_backend_sched_t scheduler = vision.backends.sched.get();
    ggml_backend_sched_reset(scheduler);
    TileGraph graph(vision, size, int64_t(places.size()));
    require(ggml_backend_sched_alloc_graph(scheduler, graph.build()), "out of memory in the vision encoder");
    upload(graph.places, places);
    upload(graph.patches, cut_patches(hparams, pixels, width, places));
    require(ggml_backend_sched_graph_compute(scheduler, graph.gf) == GGML_STATUS_SUCCESS, "the vision encoder failed");
    ggml_backend_tensor_get(graph.output, embeddings, 0, ggml_nbytes(graph.output));
}

}  // namespace tide
