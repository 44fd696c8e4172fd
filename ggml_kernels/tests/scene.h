// Seeded tensors on the CPU, and a way to compute with them.
#pragma once

#include <cmath>

#include "ggml-cpu.h"
#include "ops/sample.h"
#include "tests/testing.h"
#include "tide-cpu-hook.h"

namespace tide {

// Each tensor is its own allocation, of its exact size, so that AddressSanitizer sees any overrun.
class Scene {
  public:
    explicit Scene(unsigned seed) : random(seed) {}

    ggml_context * context() const { return tensors_.context(); }

    ggml_tensor * filled(ggml_type type, std::array<int64_t, 3> shape, const std::function<float(int64_t)> & value) {
        ggml_tensor * tensor = backed(ggml_new_tensor(context(), type, 3, shape.data()));
        std::vector<float> values(ggml_nelements(tensor));
        for (size_t i = 0; i < values.size(); ++i) values[i] = value(i);
        ggml_quantize_chunk(type, values.data(), tensor->data, 0, ggml_nrows(tensor), shape[0], nullptr);
        return tensor;
    }

    float normal() { return normal_(random); }

    std::vector<float> compute(ggml_tensor * op, int threads) {
        const Tensors owner(0, true);
        ggml_cgraph * graph = ggml_new_graph(owner.context());
        ggml_build_forward_expand(graph, op);
        for (int i = 0; i < ggml_graph_n_nodes(graph); ++i) {
            if (ggml_tensor * node = ggml_graph_node(graph, i); !node->data) backed(node);
        }
        ggml_cplan plan = ggml_graph_plan(graph, threads, nullptr);
        std::vector<uint8_t> work(plan.work_size, 0xFF);  // NaNs, if read before they are written
        plan.work_data = work.data();
        EXPECT(ggml_graph_compute(graph, &plan) == GGML_STATUS_SUCCESS);
        return floats(op);
    }

    static std::vector<float> floats(const ggml_tensor * tensor) {
        std::vector<float> values(ggml_nelements(tensor));
        to_float(tensor->type, tensor->data, values.data(), values.size());
        return values;
    }

    std::mt19937 random;

  private:
    ggml_tensor * backed(ggml_tensor * tensor) {
        tensor->data = storage_.emplace_back(ggml_nbytes(tensor), char(0xFF)).data();
        return tensor;
    }

    Tensors tensors_{16};
    std::vector<std::vector<char>> storage_;
    std::normal_distribution<float> normal_;
};

}  // namespace tide
