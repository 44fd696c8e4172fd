// Assertions that fail while a graph is computed.
#include <stdexcept>

#include "ggml-cpu.h"
#include "ops/tensors.h"
#include "tests/testing.h"

using namespace tide;

namespace {

constexpr int THREADS = 4, ROWS = 8;

// Takes rows of a matrix by index, and multiplies them by a vector of the given type.
ggml_status compute(ggml_backend_t backend, int32_t last_index, ggml_type type) {
    Tensors tensors(8, true);
    ggml_context * ctx = tensors.context();
    ggml_tensor * indices = ggml_new_tensor_1d(ctx, GGML_TYPE_I32, ROWS);
    ggml_tensor * rows = ggml_get_rows(ctx, ggml_new_tensor_2d(ctx, GGML_TYPE_F32, 32, ROWS), indices);
    ggml_cgraph * graph = ggml_new_graph(ctx);
    ggml_build_forward_expand(graph, ggml_neg(ctx, ggml_mul(ctx, rows, ggml_new_tensor_1d(ctx, type, 32))));
    tensors.allocate(ggml_backend_get_default_buffer_type(backend));
    tensors.zero();
    ggml_backend_tensor_set(indices, &last_index, (ROWS - 1) * sizeof(int32_t), sizeof(int32_t));
    return ggml_backend_graph_compute(backend, graph);
}

}  // namespace

TEST(an_assertion_on_one_worker_thread_or_on_all_fails_the_graph_and_the_next_graph_runs) {
    const auto before = ggml_set_abort_callback([](const char * message) { throw std::runtime_error(message); });
    const ggml_backend_ptr backend(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
    ggml_backend_cpu_set_n_threads(backend.get(), THREADS);
    for (int round = 0; round < 3; ++round) {
        EXPECT(compute(backend.get(), ROWS, GGML_TYPE_F32) == GGML_STATUS_FAILED);
        EXPECT(compute(backend.get(), 0, GGML_TYPE_I32) == GGML_STATUS_FAILED);
        EXPECT(compute(backend.get(), 0, GGML_TYPE_F32) == GGML_STATUS_SUCCESS);
    }
    ggml_set_abort_callback(before);
}
