#include "encoders/tower.h"

#include "ops/tensors.h"

namespace tide {
namespace {

constexpr float EPSILON = 1e-6f, BERT_EPSILON = 1e-12f, ROBERTA_EPSILON = 1e-5f;
constexpr size_t NODES_PER_BLOCK = 64;

// Between blocks, tensors are [width, positions].
struct TowerGraph {
    ggml_context * ctx;
    const TowerWeights & weights;
    bool flash_attention;

    ggml_tensor * attend(const TowerWeights::Block & block, ggml_tensor * asking, ggml_tensor * x) const {
        return block.attention.apply(ctx, weights.heads, flash_attention, asking, x, x);
    }

    ggml_tensor * feed(const TowerWeights::Block & block, ggml_tensor * x) const {
        ggml_tensor * wide = ggml_gelu(ctx, block.up.linear(ctx, block.mlp_norm.norm(ctx, x, EPSILON)));
        return ggml_add(ctx, x, block.down.linear(ctx, wide));
    }

    ggml_tensor * build(ggml_tensor * input) const {
        ggml_tensor * x =
            weights.probe ? weights.input.linear(ctx, input) : ggml_get_rows(ctx, weights.input.weight, input);
        x = ggml_add(ctx, x, ggml_view_2d(ctx, weights.positions, x->ne[0], x->ne[1], weights.positions->nb[1], 0));
        return weights.is_bert ? bert(x) : siglip(x);
    }

    // Each norm follows its sum.
    ggml_tensor * bert(ggml_tensor * x) const {
        const float epsilon = weights.spans.weight ? ROBERTA_EPSILON : BERT_EPSILON;
        x = weights.norm.norm(ctx, x, epsilon);
        for (const TowerWeights::Block & block : weights.blocks) {
            x = block.attention_norm.norm(ctx, ggml_add(ctx, x, attend(block, x, x)), epsilon);
            ggml_tensor * fed = block.down.linear(ctx, ggml_gelu_erf(ctx, block.up.linear(ctx, x)));
            x = block.mlp_norm.norm(ctx, ggml_add(ctx, x, fed), epsilon);
        }
        if (weights.spans.weight) return weights.spans.linear(ctx, x);
        return ggml_mean(ctx, ggml_cont(ctx, ggml_transpose(ctx, x)));
    }

    ggml_tensor * siglip(ggml_tensor * x) const {
        for (const TowerWeights::Block & block : weights.blocks) {
            ggml_tensor * normed = block.attention_norm.norm(ctx, x, EPSILON);
            x = feed(block, ggml_add(ctx, x, attend(block, normed, normed)));
        }
        x = weights.norm.norm(ctx, x, EPSILON);
        if (weights.probe) return feed(weights.head, attend(weights.head, weights.probe, x));
        return weights.head.attention.out.linear(ctx, ggml_view_1d(ctx, x, x->ne[0], (x->ne[1] - 1) * x->nb[1]));
    }
};

TowerWeights::Block block_of(const WeightFile & file, const std::string & name, bool has_attention_norm) {
    const auto part = [&](const char * suffix) { return file.affine(name + "." + suffix); };
    return {has_attention_norm ? part("attention_norm") : Affine{}, Attention::of(file, name), part("mlp_norm"),
            part("up"), part("down")};
}

}  // namespace

TowerWeights::TowerWeights(const char * path, ggml_backend_buffer_type_t home)
    : file(path, "a SigLIP tower or a BERT", home),
      is_bert(file.has("first_norm.weight")),
      heads(file.number(is_bert ? "bert.heads" : "siglip.heads")),
      input(file.affine("input")),
      norm(file.affine(is_bert ? "first_norm" : "last_norm")),
      positions(file.tensor("positions")) {
    for (int il = 0, count = file.number(is_bert ? "bert.blocks" : "siglip.blocks"); il < count; ++il)
        blocks.push_back(block_of(file, "block." + std::to_string(il), true));
    if (file.has("probe")) {
        probe = file.tensor("probe");
        head = block_of(file, "head", false);
    } else if (file.has("spans.weight")) {
        spans = file.affine("spans");
    } else if (!is_bert) {
        head.attention.out = file.affine("head");
    }
}

void run_tower(const TowerWeights & weights, mtmd_backends & backends, bool flash_attention, const void * input,
               int length, float * values) {
    const size_t nodes = NODES_PER_BLOCK * (weights.blocks.size() + 2);
    const ggml_context_ptr context(
        ggml_init({nodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(nodes, false), nullptr, true}));
    ggml_context * ctx = context.get();
    ggml_tensor * given = weights.probe ? ggml_new_tensor_2d(ctx, GGML_TYPE_F32, weights.patch_values(), length)
                                        : ggml_new_tensor_1d(ctx, GGML_TYPE_I32, length);
    ggml_set_input(given);
    ggml_tensor * output = TowerGraph{ctx, weights, flash_attention}.build(given);
    require(ggml_nelements(output) == (weights.spans.weight ? 2 * length : weights.width()),
            "its head has the wrong width");
    ggml_set_output(output);
    ggml_cgraph * graph = ggml_new_graph_custom(ctx, nodes, false);
    ggml_build_forward_expand(graph, output);
    allow_8_bits(graph);

    ggml_backend_sched_t scheduler = backends.sched.get();
    ggml_backend_sched_reset(scheduler);
    require(ggml_backend_sched_alloc_graph(scheduler, graph), "out of memory in the index model");
    ggml_backend_tensor_set(given, input, 0, ggml_nbytes(given));
    require(ggml_backend_sched_graph_compute(scheduler, graph) == GGML_STATUS_SUCCESS, "the index model failed");
    ggml_backend_tensor_get(output, values, 0, ggml_nbytes(output));
}

}  // namespace tide
