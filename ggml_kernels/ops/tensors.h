// Owning groups of ggml tensors, and running small graphs.
#pragma once

#include <algorithm>
#include <vector>

#include "ggml-alloc.h"
#include "ggml-cpp.h"
#include "require.h"

namespace tide {

// Make tensors in `context()`, then `allocate` them all in one buffer.
class Tensors {
  public:
    explicit Tensors(size_t most, bool with_graph = false)
        : context_(
              ggml_init({most * ggml_tensor_overhead() + (with_graph ? ggml_graph_overhead() : 0), nullptr, true})) {
        require(context_ != nullptr, "out of memory");
    }

    ggml_context * context() const { return context_.get(); }

    void allocate(ggml_backend_buffer_type_t type) {
        buffer_.reset(ggml_backend_alloc_ctx_tensors_from_buft(context(), type));
        require(buffer_ != nullptr, std::string("out of memory on ") + ggml_backend_buft_name(type));
    }

    void zero() { ggml_backend_buffer_clear(buffer_.get(), 0); }

  private:
    ggml_context_ptr context_;
    ggml_backend_buffer_ptr buffer_;
};

template <typename T> void upload(ggml_tensor * tensor, const std::vector<T> & values) {
    if (!values.empty()) ggml_backend_tensor_set(tensor, values.data(), 0, values.size() * sizeof(T));
}

template <typename T> std::vector<T> download(const ggml_tensor * tensor) {
    std::vector<T> values(ggml_nbytes(tensor) / sizeof(T));
    ggml_backend_tensor_get(tensor, values.data(), 0, ggml_nbytes(tensor));
    return values;
}

// Lets the graph's products with Q8_0 weights of at most so many rows round their inputs to 8 bits.
inline void allow_8_bits(ggml_cgraph * graph, int64_t most_rows = INT64_MAX) {
    for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
        ggml_tensor * node = ggml_graph_node(graph, i);
        if (node->op == GGML_OP_MUL_MAT && node->src[0]->type == GGML_TYPE_Q8_0 && node->ne[0] <= most_rows)
            ggml_prec_set_src(node, GGML_PREC_Q8, 1);
    }
}

inline void to_float(ggml_type type, const void * stored, float * values, int64_t count) {
    if (type == GGML_TYPE_F32) {
        std::copy_n(static_cast<const float *>(stored), count, values);
    } else {
        ggml_get_type_traits(type)->to_float(stored, values, count);
    }
}

}  // namespace tide
