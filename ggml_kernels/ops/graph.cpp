// Cell edits and drift as graphs of stock ggml operations. Nothing passes through the host.
#include "ops/ops.h"
#include "ops/tensors.h"

namespace tide {
namespace {

constexpr size_t MAX_NODES = 48;

// The edits as lists of indices, one set for each kind of work.
struct Indices {
    std::vector<int32_t> save_from, save_origin;
    std::vector<int32_t> copy_from, copy_to;  // keys that move without rotating
    std::vector<int32_t> rotate_origin, rotate_to, shifts;
    std::vector<int32_t> value_from, value_to;

    Indices(const Geometry & geometry, const std::vector<CellEdit> & edits, int32_t slots) {
        const int32_t rows_per_value = geometry.values_transposed ? geometry.heads * geometry.head_size : 1;
        for (const CellEdit & edit : edits) {
            if (edit.saves_origin) save_from.push_back(edit.from), save_origin.push_back(edit.origin);
            if (edit.rotates) rotate_origin.push_back(edit.origin), rotate_to.push_back(edit.to);
            if (!edit.rotates) copy_from.push_back(edit.from), copy_to.push_back(edit.to);
            for (int32_t row = 0; edit.from != edit.to && row < rows_per_value; ++row) {
                value_from.push_back(row * slots + edit.from), value_to.push_back(row * slots + edit.to);
            }
        }
        const int axes = geometry.rope_mode & GGML_ROPE_TYPE_MROPE ? GGML_MROPE_SECTIONS : 1;
        for (int axis = 0; axis < axes; ++axis) {
            for (const CellEdit & edit : edits) {
                if (edit.rotates) shifts.push_back(axis < 3 ? edit.shift[axis] : 0);
            }
        }
    }
};

// One graph, with the index lists that it needs.
class Graph {
  public:
    ggml_context * context() const { return tensors_.context(); }

    // `values` must outlive the graph.
    ggml_tensor * input(const std::vector<int32_t> & values) {
        ggml_tensor * tensor = ggml_new_tensor_1d(context(), GGML_TYPE_I32, values.size());
        ggml_set_input(tensor);
        inputs_.emplace_back(tensor, &values);
        return tensor;
    }

    // Results are computed in the order they are added.
    ggml_tensor * add(ggml_tensor * result) {
        ggml_build_forward_expand(graph_, result);
        return result;
    }

    // All rows are gathered before any is written, so they may overlap.
    void copy_rows(ggml_tensor * source, const std::vector<int32_t> & from, ggml_tensor * target,
                   const std::vector<int32_t> & to) {
        if (!from.empty())
            add(ggml_set_rows(context(), target, ggml_get_rows(context(), source, input(from)), input(to)));
    }

    void reserve(ggml_gallocr_t allocator) { require(ggml_gallocr_reserve(allocator, graph_), "out of memory"); }

    void run(ggml_backend_t backend, ggml_gallocr_t allocator) {
        for (int i = 0; i < ggml_graph_n_nodes(graph_); ++i) {
            const ggml_tensor * node = ggml_graph_node(graph_, i);
            if (ggml_backend_supports_op(backend, node)) continue;
            throw std::runtime_error(std::string(ggml_backend_name(backend)) + " has no " + ggml_op_desc(node) +
                                     " for " + ggml_type_name(node->type));
        }
        require(ggml_gallocr_alloc_graph(allocator, graph_), "out of memory");
        for (const auto & [tensor, values] : inputs_) upload(tensor, *values);
        require(ggml_backend_graph_compute(backend, graph_) == GGML_STATUS_SUCCESS, "a cache graph failed");
    }

  private:
    Tensors tensors_{MAX_NODES, true};
    ggml_cgraph * graph_ = ggml_new_graph(context());
    std::vector<std::pair<ggml_tensor *, const std::vector<int32_t> *>> inputs_;
};

ggml_tensor * hadamard(ggml_context * ctx, ggml_tensor * matrix, ggml_tensor * rows) {
    if (!matrix) return rows;
    const int64_t size = matrix->ne[0];
    ggml_tensor * product = ggml_mul_mat(ctx, matrix, ggml_reshape_2d(ctx, rows, size, ggml_nelements(rows) / size));
    ggml_mul_mat_set_hint(product, GGML_HINT_SRC0_IS_HADAMARD);
    return ggml_reshape(ctx, product, rows);
}

ggml_tensor * rotate(ggml_context * ctx, Geometry geometry, ggml_tensor * rows, ggml_tensor * shifts) {
    ggml_tensor * heads = ggml_reshape_3d(ctx, rows, geometry.head_size, geometry.heads, rows->ne[1]);
    heads =
        geometry.rope_mode & GGML_ROPE_TYPE_MROPE
            ? ggml_rope_multi(ctx, heads, shifts, nullptr, geometry.rotary, geometry.sections.data(),
                              geometry.rope_mode, 0, geometry.freq_base, geometry.freq_scale, 0.0f, 1.0f, 0.0f, 0.0f)
            : ggml_rope_ext(ctx, heads, shifts, nullptr, geometry.rotary, geometry.rope_mode, 0, geometry.freq_base,
                            geometry.freq_scale, 0.0f, 1.0f, 0.0f, 0.0f);
    return ggml_reshape(ctx, heads, rows);
}

void add_edit(Graph & graph, const Geometry & geometry, const CacheLayer & layer, const Indices & at) {
    ggml_context * ctx = graph.context();
    ggml_tensor * values =
        geometry.values_transposed ? ggml_reshape_2d(ctx, layer.v, 1, ggml_nelements(layer.v)) : layer.v;
    graph.copy_rows(values, at.value_from, values, at.value_to);
    graph.copy_rows(layer.k, at.save_from, layer.origin, at.save_origin);
    graph.copy_rows(layer.k, at.copy_from, layer.k, at.copy_to);
    if (at.rotate_to.empty()) return;
    ggml_tensor * keys = hadamard(ctx, layer.hadamard, ggml_get_rows(ctx, layer.origin, graph.input(at.rotate_origin)));
    keys = hadamard(ctx, layer.hadamard, rotate(ctx, geometry, keys, graph.input(at.shifts)));
    graph.add(ggml_set_rows(ctx, layer.k, keys, graph.input(at.rotate_to)));
}

class GraphOps : public Ops {
  public:
    explicit GraphOps(ggml_backend_t backend)
        : backend_(backend), allocator_(ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend))) {}

    // For an edit in which every cell does every kind of work.
    void reserve(const Geometry & geometry, const std::vector<CacheLayer> & layers) override {
        if (layers.empty()) return;
        const int32_t slots = int32_t(layers.front().v->ne[1]);
        Indices at(geometry, std::vector<CellEdit>(slots, {0, 1, 0, true, true, {}}), slots);
        at.copy_from = at.copy_to = at.rotate_to;
        Graph graph;
        add_edit(graph, geometry, layers.front(), at);
        graph.reserve(allocator_.get());
    }

    void edit(const Geometry & geometry, const std::vector<CacheLayer> & layers,
              const std::vector<CellEdit> & edits) override {
        if (edits.empty() || layers.empty()) return;
        const Indices at(geometry, edits, int32_t(layers.front().v->ne[1]));
        // A graph for each layer keeps the F32 rows in flight to one layer's worth.
        for (const CacheLayer & layer : layers) {
            Graph graph;
            add_edit(graph, geometry, layer, at);
            graph.run(backend_, allocator_.get());
        }
    }

    std::vector<Drift> drift(const std::vector<StateLayer> & layers) override {
        std::vector<Drift> drifts;
        for (const StateLayer & layer : layers) {
            Graph graph;
            ggml_context * ctx = graph.context();
            ggml_tensor * change = graph.add(ggml_sum(ctx, ggml_sqr(ctx, ggml_sub(ctx, layer.now, layer.before))));
            ggml_tensor * size = graph.add(ggml_sum(ctx, ggml_sqr(ctx, layer.before)));
            ggml_set_output(change);
            ggml_set_output(size);
            graph.add(ggml_cpy(ctx, layer.now, layer.before));
            graph.run(backend_, allocator_.get());
            drifts.push_back({download<float>(change)[0], download<float>(size)[0]});
        }
        return drifts;
    }

  private:
    ggml_backend_t backend_;
    ggml_gallocr_ptr allocator_;
};

}  // namespace

std::unique_ptr<Ops> graph_ops(ggml_backend_t backend) { return std::make_unique<GraphOps>(backend); }

}  // namespace tide
