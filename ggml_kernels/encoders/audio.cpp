#include "encoders/audio.h"

#include <cmath>

namespace tide {
namespace {

constexpr float EPSILON = 1e-5f;
constexpr size_t NODES_PER_LAYER = 64;

// Between layers, tensors are [width, positions].
struct AudioGraph {
    ggml_context * ctx;
    const AudioWeights & weights;
    const std::vector<ggml_tensor *> & kept;
    ggml_tensor * places;  // of the chunk's positions
    int past;

    ggml_tensor * linear(const Affine & layer, ggml_tensor * x) const { return layer.linear(ctx, x); }

    ggml_tensor * norm(const Affine & layer, ggml_tensor * x) const { return layer.norm(ctx, x, EPSILON); }

    ggml_tensor * convolve(const Affine & layer, ggml_tensor * x, int stride) const {
        return ggml_gelu_erf(ctx, layer.biased(ctx, ggml_conv_1d_ph(ctx, layer.weight, x, stride, 1)));
    }

    ggml_tensor * transposed(ggml_tensor * x) const { return ggml_cont(ctx, ggml_transpose(ctx, x)); }

    ggml_tensor * pooled(ggml_tensor * x) const {
        return transposed(ggml_pool_1d(ctx, transposed(x), GGML_OP_POOL_AVG, weights.pool, weights.pool, 0));
    }

    ggml_tensor * with_past(size_t index, ggml_tensor * x) const {
        if (kept.empty()) return x;
        ggml_tensor * all = ggml_set_rows(ctx, kept[index], x, places);
        return ggml_view_2d(ctx, all, all->ne[0], past + x->ne[1], all->nb[1], 0);
    }

    ggml_tensor * by_head(ggml_tensor * x) const {
        return ggml_permute(ctx, ggml_reshape_3d(ctx, x, x->ne[0] / weights.heads, weights.heads, x->ne[1]), 0, 2, 1,
                            3);
    }

    ggml_tensor * attend(size_t il, ggml_tensor * x) const {
        const AudioWeights::Layer & layer = weights.layers[il];
        ggml_tensor * queries = by_head(linear(layer.query, x));
        ggml_tensor * keys = by_head(with_past(2 * il, linear(layer.key, x)));
        ggml_tensor * values = by_head(with_past(2 * il + 1, linear(layer.value, x)));
        const float scale = 1 / std::sqrt(float(queries->ne[0]));
        ggml_tensor * shares = ggml_soft_max_ext(ctx, ggml_mul_mat(ctx, keys, queries), nullptr, scale, 0);
        ggml_tensor * mixed = ggml_permute(ctx, ggml_mul_mat(ctx, transposed(values), shares), 0, 2, 1, 3);
        return linear(layer.out, ggml_cont_2d(ctx, mixed, x->ne[0], x->ne[1]));
    }

    ggml_tensor * build(ggml_tensor * mel) const {
        ggml_tensor * x = transposed(convolve(weights.conv2, convolve(weights.conv1, mel, 1), 2));
        x = ggml_add(ctx, x, ggml_get_rows(ctx, weights.positions, places));
        for (size_t il = 0; il < weights.layers.size(); ++il) {
            const AudioWeights::Layer & layer = weights.layers[il];
            x = ggml_add(ctx, x, attend(il, norm(layer.attention_norm, x)));
            x = ggml_add(ctx, x, linear(layer.down, ggml_gelu_erf(ctx, linear(layer.up, norm(layer.mlp_norm, x)))));
        }
        const std::vector<Affine> & projector = weights.projector;
        if (!weights.streams) return linear(projector[0], norm(weights.last_norm, pooled(x)));
        return pooled(linear(projector[1], ggml_relu(ctx, linear(projector[0], norm(weights.last_norm, x)))));
    }
};

}  // namespace

AudioEncoder::AudioEncoder(const AudioWeights & weights, mtmd_backends & backends)
    : weights_(weights), backends_(backends), tensors_(2 * weights.layers.size() + 1) {
    if (!weights.streams) return;
    for (size_t i = 0; i < 2 * weights.layers.size(); ++i)
        kept_.push_back(
            ggml_new_tensor_2d(tensors_.context(), GGML_TYPE_F16, weights.width(), weights.positions->ne[1]));
    tensors_.allocate(ggml_backend_get_default_buffer_type(backends.backend));
    tensors_.zero();
}

void AudioEncoder::encode(const float * mel, int frames, int past, float * embeddings) {
    const int count = (frames + 1) / 2;
    require(frames > 0 && past >= 0 && past <= weights_.positions->ne[1] - count && (weights_.streams || past == 0),
            "the sound does not fit the audio encoder's window");
    if (tokens(frames) == 0) return;

    const size_t nodes = NODES_PER_LAYER * (weights_.layers.size() + 2);
    const ggml_context_ptr context(
        ggml_init({nodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(nodes, false), nullptr, true}));
    ggml_tensor * input = ggml_new_tensor_2d(context.get(), GGML_TYPE_F32, frames, weights_.bands());
    ggml_tensor * places = ggml_new_tensor_1d(context.get(), GGML_TYPE_I32, count);
    ggml_set_input(input);
    ggml_set_input(places);
    ggml_tensor * output = AudioGraph{context.get(), weights_, kept_, places, past}.build(input);
    ggml_set_output(output);
    ggml_cgraph * graph = ggml_new_graph_custom(context.get(), nodes, false);
    ggml_build_forward_expand(graph, output);

    ggml_backend_sched_t scheduler = backends_.sched.get();
    ggml_backend_sched_reset(scheduler);
    require(ggml_backend_sched_alloc_graph(scheduler, graph), "out of memory in the audio encoder");
    std::vector<int32_t> numbers(count);
    for (int i = 0; i < count; ++i) numbers[i] = past + i;
    upload(places, numbers);
    ggml_backend_tensor_set(input, mel, 0, ggml_nbytes(input));
    require(ggml_backend_sched_graph_compute(scheduler, graph) == GGML_STATUS_SUCCESS, "the audio encoder failed");
    ggml_backend_tensor_get(output, embeddings, 0, ggml_nbytes(output));
}

}  // namespace tide
