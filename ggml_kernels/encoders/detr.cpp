#include "encoders/detr.h"

#include <cmath>

namespace tide {
namespace {

constexpr float EPSILON = 1e-5f;
constexpr int MAX_SIDE = 1344;
constexpr size_t NODES_PER_BLOCK = 72, OTHER_NODES = 128;

// Rounding a value to 8 bits takes as long as this many products save, and each row is padded to a chunk.
// So a product with few rows, few positions or short rows is faster in 16 bits.
constexpr int64_t PRODUCTS_FOR_A_VALUE = 110, CHUNK = 256;

void allow_8_bits_where_they_pay(ggml_cgraph * graph) {
    for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
        ggml_tensor * node = ggml_graph_node(graph, i);
        if (node->op != GGML_OP_MUL_MAT || node->src[0]->type != GGML_TYPE_Q8_0) continue;
        const int64_t rows = node->ne[0], positions = node->ne[1];
        if (node->src[0]->ne[0] >= CHUNK && rows * positions > PRODUCTS_FOR_A_VALUE * (rows + positions))
            ggml_prec_set_src(node, GGML_PREC_Q8, 1);
    }
}

// Waves of the row and then of the column, over one turn of the picture.
std::vector<float> positions_of(int height, int width, int channels) {
    const int half = channels / 2;
    const auto waves = [half](int count) {
        std::vector<float> table;
        for (int i = 0; i < count * half; i += 2) {
            const float angle = float(2 * M_PI) * (i / half + 1) / count / std::pow(1e4f, float(i % half) / half);
            table.insert(table.end(), {std::sin(angle), std::cos(angle)});
        }
        return table;
    };
    const std::vector<float> rows = waves(height), columns = waves(width);
    std::vector<float> positions;
    for (int i = 0; i < height * width; ++i) {
        for (const float * first : {&rows[i / width * half], &columns[i % width * half]})
            positions.insert(positions.end(), first, first + half);
    }
    return positions;
}

// Between blocks, tensors are [width, positions].
struct DetrGraph {
    ggml_context * ctx;
    const DetrWeights & weights;
    bool flash_attention;

    ggml_tensor * attend(const Attention & attention, const Affine & norm, ggml_tensor * x, ggml_tensor * asking,
                         ggml_tensor * keyed, ggml_tensor * valued) const {
        ggml_tensor * mixed = attention.apply(ctx, weights.heads, flash_attention, asking, keyed, valued);
        return norm.norm(ctx, ggml_add(ctx, x, mixed), EPSILON);
    }

    ggml_tensor * attend_to_itself(const DetrWeights::Block & block, ggml_tensor * x, ggml_tensor * positions) const {
        ggml_tensor * placed = ggml_add(ctx, x, positions);
        return attend(block.own, block.own_norm, x, placed, placed, x);
    }

    ggml_tensor * feed(const DetrWeights::Block & block, ggml_tensor * x) const {
        ggml_tensor * wide = ggml_relu(ctx, block.up.linear(ctx, x));
        return block.mlp_norm.norm(ctx, ggml_add(ctx, x, block.down.linear(ctx, wide)), EPSILON);
    }

    // Returns a vector for each query.
    ggml_tensor * build(Inputs & inputs, const Picture & picture) const {
        ggml_tensor * seen = weights.projection.linear(ctx, weights.backbone.features(ctx, inputs, picture));
        const int width = int(seen->ne[0]);
        require(width % 4 == 0, "its width is out of range");
        ggml_tensor * positions =
            inputs.add(positions_of(picture.height / ResNet::STRIDE, picture.width / ResNet::STRIDE, width), width);
        for (const auto & block : weights.encoder) seen = feed(block, attend_to_itself(block, seen, positions));

        ggml_tensor *placed = ggml_add(ctx, seen, positions), *x = ggml_scale(ctx, weights.queries, 0);
        for (const auto & block : weights.decoder) {
            x = attend_to_itself(block, x, weights.queries);
            x = feed(block, attend(block.cross, block.cross_norm, x, ggml_add(ctx, x, weights.queries), placed, seen));
        }
        return weights.last_norm.norm(ctx, x, EPSILON);
    }

    ggml_tensor * boxes_of(ggml_tensor * x) const {
        for (int i = 0; i < 2; ++i) x = ggml_relu(ctx, weights.box[i].linear(ctx, x));
        return ggml_sigmoid(ctx, weights.box[2].linear(ctx, x));
    }
};

std::vector<DetrWeights::Block> blocks_of(const WeightFile & file, const std::string & half) {
    std::vector<DetrWeights::Block> blocks(file.number(("detr." + half + "_blocks").c_str()));
    for (size_t il = 0; il < blocks.size(); ++il) {
        const std::string name = half + "." + std::to_string(il) + ".";
        DetrWeights::Block & block = blocks[il];
        block.own = Attention::of(file, name + "own"), block.own_norm = file.affine(name + "own_norm");
        block.up = file.affine(name + "up"), block.down = file.affine(name + "down");
        block.mlp_norm = file.affine(name + "mlp_norm");
        if (half == "decoder")
            block.cross = Attention::of(file, name + "cross"), block.cross_norm = file.affine(name + "cross_norm");
    }
    return blocks;
}

}  // namespace

DetrWeights::DetrWeights(const char * path, ggml_backend_buffer_type_t home)
    : file(path, "DETR", home),
      heads(file.number("detr.heads")),
      backbone(file),
      projection(file.affine("projection")),
      last_norm(file.affine("last_norm")),
      classes(file.affine("classes")),
      box{file.affine("box.0"), file.affine("box.1"), file.affine("box.2")},
      queries(file.tensor("queries")),
      encoder(blocks_of(file, "encoder")),
      decoder(blocks_of(file, "decoder")) {
    require(box[2].weight->ne[1] == 4, "its boxes do not have four numbers");
}

void run_detr(const DetrWeights & weights, mtmd_backends & backends, bool flash_attention, const Picture & picture,
              float * logits, float * boxes) {
    for (int side : {picture.height, picture.width})
        require(side > 0 && side <= MAX_SIDE && side % ResNet::STRIDE == 0, "a side of the picture is out of range");
    const size_t blocks = weights.backbone.blocks.size() + weights.encoder.size() + 2 * weights.decoder.size();
    const size_t nodes = NODES_PER_BLOCK * blocks + OTHER_NODES;
    const ggml_context_ptr context(
        ggml_init({nodes * ggml_tensor_overhead() + ggml_graph_overhead_custom(nodes, false), nullptr, true}));
    ggml_context * ctx = context.get();
    const DetrGraph builder{ctx, weights, flash_attention};
    Inputs inputs(ctx);
    ggml_tensor * found = builder.build(inputs, picture);
    const std::pair<ggml_tensor *, float *> outputs[] = {{weights.classes.linear(ctx, found), logits},
                                                         {builder.boxes_of(found), boxes}};
    ggml_cgraph * graph = ggml_new_graph_custom(ctx, nodes, false);
    for (const auto & [tensor, _] : outputs) ggml_set_output(tensor), ggml_build_forward_expand(graph, tensor);
    allow_8_bits_where_they_pay(graph);

    ggml_backend_sched_t scheduler = backends.sched.get();
    ggml_backend_sched_reset(scheduler);
    require(ggml_backend_sched_alloc_graph(scheduler, graph), "out of memory in the object detector");
    inputs.upload_all();
    require(ggml_backend_sched_graph_compute(scheduler, graph) == GGML_STATUS_SUCCESS, "the object detector failed");
    for (const auto & [tensor, values] : outputs) ggml_backend_tensor_get(tensor, values, 0, ggml_nbytes(tensor));
}

}  // namespace tide
