// Our matrix product and attention against plain loops in double precision.
#include <cmath>

#include "ggml-cpu.h"
#include "ops/sample.h"
#include "tests/testing.h"
#include "tide-cpu-hook.h"

using namespace tide;

namespace {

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
        ggml_cgraph * graph = ggml_new_graph(context());
        ggml_build_forward_expand(graph, backed(op));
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
        tensor->data = storage_.emplace_back(ggml_nbytes(tensor)).data();
        return tensor;
    }

    Tensors tensors_{16, true};
    std::vector<std::vector<char>> storage_;
    std::normal_distribution<float> normal_;
};

void check_matmul(int rows, int depth, int tokens, int threads, const std::function<float(Scene &, int64_t)> & value) {
    Scene scene(rows + depth + tokens);
    ggml_tensor * weights = scene.filled(GGML_TYPE_Q8_0, {depth, rows, 1}, [&](int64_t i) { return value(scene, i); });
    ggml_tensor * input = scene.filled(GGML_TYPE_F32, {depth, tokens, 1}, [&](int64_t i) { return value(scene, i); });
    ggml_tensor * op = ggml_mul_mat(scene.context(), weights, input);
    EXPECT((tide_cpu_work_size(op, threads) > 0) == tide_cpu_enabled());

    const std::vector<float> w = Scene::floats(weights), x = Scene::floats(input);
    std::vector<float> wanted;
    for (int token = 0; token < tokens; ++token) {
        for (int row = 0; row < rows; ++row) {
            double sum = 0;
            for (int k = 0; k < depth; ++k) sum += double(w[row * depth + k]) * x[token * depth + k];
            wanted.push_back(float(sum));
        }
    }
    // With these outliers, 12 bits should cost about 2.5e-3 overall. A row may be as short as 8.
    const std::vector<float> got = scene.compute(op, threads);
    const double bound = tide_cpu_enabled() ? 4e-3 : 3e-2;
    EXPECT(worst_row_error(got, wanted, wanted.size()) < bound && worst_row_error(got, wanted, rows) < 4 * bound);
}

struct Shape {
    int depth, tokens, heads, kv_heads, cells;
};

void check_attention(const Shape & s, ggml_type type, bool masked, int threads) {
    Scene scene(s.depth + s.tokens + s.cells);
    const auto noise = [&](int64_t) { return scene.normal(); };
    ggml_tensor * q =
        scene.filled(GGML_TYPE_F32, {s.depth, s.heads, s.tokens}, [&](int64_t) { return 2 * scene.normal(); });
    ggml_tensor * k = scene.filled(type, {s.depth, s.kv_heads, s.cells}, noise);
    ggml_tensor * v = scene.filled(type, {s.depth, s.kv_heads, s.cells}, noise);
    // Holes, a long empty stretch, a column with a finite bias, and a causal tail.
    ggml_tensor * mask = scene.filled(GGML_TYPE_F16, {s.cells, s.tokens, 1}, [&](int64_t i) {
        const int64_t cell = i % s.cells, token = i / s.cells;
        const bool hidden = cell % 7 == 3 || (cell > 100 && cell < 600) || cell > s.cells - s.tokens + token;
        return !masked ? 0.0f : hidden ? -INFINITY : cell == 1 ? 1.5f : 0.0f;
    });
    const auto by_head = [&](ggml_tensor * tensor) { return ggml_permute(scene.context(), tensor, 0, 2, 1, 3); };
    const float scale = 1 / std::sqrt(float(s.depth));
    ggml_tensor * op =
        ggml_flash_attn_ext(scene.context(), by_head(q), by_head(k), by_head(v), masked ? mask : nullptr, scale, 0, 0);
    const bool ours = tide_cpu_work_size(op, threads) > 0;
    EXPECT(ours == tide_cpu_enabled());

    const std::vector<float> queries = Scene::floats(q), keys = Scene::floats(k), values = Scene::floats(v),
                             bias = Scene::floats(mask);
    std::vector<float> wanted;
    for (int query = 0; query < s.tokens * s.heads; ++query) {
        std::vector<double> out(s.depth);
        double mass = 0;
        for (int cell = 0; cell < s.cells; ++cell) {
            const int first = (cell * s.kv_heads + query % s.heads / (s.heads / s.kv_heads)) * s.depth;
            double score = 0;
            for (int d = 0; d < s.depth; ++d) score += double(queries[query * s.depth + d]) * keys[first + d];
            const double weight = std::exp(score * scale + bias[query / s.heads * s.cells + cell]);
            for (int d = 0; d < s.depth; ++d) out[d] += weight * values[first + d];
            mass += weight;
        }
        for (double value : out) wanted.push_back(float(value / mass));
    }
    EXPECT(worst_row_error(scene.compute(op, threads), wanted, s.depth) < (ours ? 2e-5 : 1e-1));
}

}  // namespace

TEST(matmul_matches_the_reference_on_ragged_shapes) {
    const auto with_outliers = [](Scene & scene, int64_t i) { return scene.normal() * (i % 97 ? 1 : 12); };
    int threads = 0;
    for (int rows : {8, 24, 48, 104}) {
        for (int depth : {32, 256, 608}) {
            for (int tokens : {8, 9, 16, 23, 33, 77})
                check_matmul(rows, depth, tokens, 1 + threads++ % 3, with_outliers);
        }
    }
}

TEST(matmul_neither_overflows_nor_divides_by_zero) {
    check_matmul(24, 1024, 16, 1, [](Scene &, int64_t) { return -3.0f; });
    check_matmul(24, 512, 16, 1, [](Scene & scene, int64_t i) { return i % 512 < 256 ? 0.0f : scene.normal(); });
}

TEST(attention_matches_the_reference) {
    const Shape shapes[] = {{64, 1, 15, 5, 1100}, {64, 3, 3, 1, 700},   {64, 77, 6, 2, 256}, {256, 1, 8, 2, 768},
                            {128, 9, 4, 4, 49},   {32, 140, 1, 1, 140}, {72, 20, 2, 2, 97},  {64, 1, 1, 1, 1}};
    int threads = 0;
    for (const Shape & shape : shapes) {
        for (bool masked : {false, true}) {
            check_attention(shape, GGML_TYPE_F16, masked, 1 + threads++ % 3);
            if (shape.depth % 32 == 0) check_attention(shape, GGML_TYPE_Q8_0, masked, 1 + threads++ % 3);
        }
    }
}
