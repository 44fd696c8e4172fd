// Our attention against plain loops in double precision.
#include "tests/scene.h"

using namespace tide;

namespace {

struct Shape {
    int depth, tokens, heads, kv_heads, cells;
};

void check_attention(const Shape & s, ggml_type type, bool masked, int threads, double bound = 2e-5) {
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
    EXPECT(worst_row_error(scene.compute(op, threads), wanted, s.depth) < (ours ? bound : 1e-1));
}

}  // namespace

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

TEST(an_encoders_attention_matches_the_reference) {
    const Shape shapes[] = {
        {64, 196, 3, 3, 196}, {72, 259, 2, 2, 259}, {80, 193, 1, 1, 241}, {128, 200, 1, 1, 723}, {8, 192, 2, 2, 1}};
    int threads = 0;
    // Values keep 11 bits.
    for (const Shape & shape : shapes) check_attention(shape, GGML_TYPE_F16, false, 1 + threads++ % 3, 4e-3);
}
