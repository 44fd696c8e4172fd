// Our matrix products, and the chains that are fused, against plain loops in double precision.
#include "tests/scene.h"

using namespace tide;

namespace {

using Values = std::function<float(Scene &, int64_t)>;

float with_outliers(Scene & scene, int64_t i) { return scene.normal() * (i % 97 ? 1 : 12); }
float noise(Scene & scene, int64_t) { return scene.normal(); }

struct Product {
    Scene scene;
    ggml_tensor *weights, *input, *op;

    Product(ggml_type type, int rows, int depth, int tokens, const Values & weight, const Values & value)
        : scene(rows + depth + tokens),
          weights(scene.filled(type, {depth, rows, 1}, [&](int64_t i) { return weight(scene, i); })),
          input(scene.filled(GGML_TYPE_F32, {depth, tokens, 1}, [&](int64_t i) { return value(scene, i); })),
          op(ggml_mul_mat(scene.context(), weights, input)) {}

    std::vector<float> wanted() const {
        const std::vector<float> w = Scene::floats(weights), x = Scene::floats(input);
        const int64_t depth = input->ne[0];
        std::vector<float> sums;
        for (int64_t token = 0; token < op->ne[1]; ++token) {
            for (int64_t row = 0; row < op->ne[0]; ++row) {
                double sum = 0;
                for (int64_t k = 0; k < depth; ++k) sum += double(w[row * depth + k]) * x[token * depth + k];
                sums.push_back(float(sum));
            }
        }
        return sums;
    }

    // The bound is on the whole. A row may be as short as 8, so it gets more.
    void check(int threads, double our_bound) {
        EXPECT((tide_cpu_work_size(op, threads) > 0) == tide_cpu_enabled());
        const std::vector<float> got = scene.compute(op, threads), sums = wanted();
        const double bound = tide_cpu_enabled() ? our_bound : 3e-2;
        EXPECT(worst_row_error(got, sums, sums.size()) < bound && worst_row_error(got, sums, op->ne[0]) < 4 * bound);
    }
};

// With the outliers above, 12 bits should cost about 2.5e-3 overall. Two roundings to 8 should cost 1e-2.
constexpr double BOUND_16 = 4e-3, BOUND_8 = 1.3e-2;

void check_in_8_bits(int rows, int depth, int tokens, int threads, const Values & weight, const Values & value) {
    Product product(GGML_TYPE_Q8_0, rows, depth, tokens, weight, value);
    ggml_prec_set_src(product.op, GGML_PREC_Q8, 1);
    product.check(threads, BOUND_8);
}

double gelu(double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }

}  // namespace

TEST(matmul_matches_the_reference_on_ragged_shapes) {
    int threads = 0;
    for (int rows : {8, 24, 48, 104, 61}) {
        for (int depth : {32, 256, 608}) {
            for (int tokens : {8, 9, 16, 23, 33, 77}) {
                Product(GGML_TYPE_Q8_0, rows, depth, tokens, with_outliers, with_outliers)
                    .check(1 + threads++ % 3, BOUND_16);
            }
        }
    }
}

TEST(matmul_neither_overflows_nor_divides_by_zero) {
    const Values constant = [](Scene &, int64_t) { return -3.0f; };
    const Values half_zero = [](Scene & scene, int64_t i) { return i % 512 < 256 ? 0.0f : scene.normal(); };
    for (ggml_type type : {GGML_TYPE_Q8_0, GGML_TYPE_F16}) {
        Product(type, 24, 1024, 16, constant, constant).check(1, BOUND_16);
        Product(type, 24, 512, 16, half_zero, half_zero).check(1, BOUND_16);
    }
    check_in_8_bits(24, 1024, 100, 1, constant, constant);
    check_in_8_bits(24, 512, 100, 1, half_zero, half_zero);
}

TEST(matmul_reads_each_type_of_weights_in_both_forms) {
    int threads = 0;
    for (ggml_type type : {GGML_TYPE_Q4_0, GGML_TYPE_Q5_0, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K}) {
        const int depth = ggml_blck_size(type) == 32 ? 352 : 512;
        Product(type, 52, depth, 21, with_outliers, with_outliers).check(1 + threads++ % 3, BOUND_16);
        Product(type, 52, depth, 101, with_outliers, with_outliers).check(1 + threads++ % 3, BOUND_8);
    }
    for (int depth : {5, 256, 269, 588})
        Product(GGML_TYPE_F16, 27, depth, 101, with_outliers, with_outliers).check(1 + threads++ % 3, BOUND_16);
}

TEST(matmul_in_8_bits_matches_the_reference_on_ragged_shapes) {
    int threads = 0;
    for (int rows : {16, 48, 101}) {
        for (int depth : {32, 256, 608}) {
            for (int tokens : {96, 105, 119})
                check_in_8_bits(rows, depth, tokens, 1 + threads++ % 3, noise, with_outliers);
        }
    }
}

TEST(matmul_in_8_bits_bears_channels_that_are_far_larger_than_the_rest) {
    if (!tide_cpu_enabled()) return;
    // As in a transformer, the weights of such a channel are small, so it hides the rest without helping.
    const Values weight = [](Scene & scene, int64_t i) { return scene.normal() * (i % 128 == 5 ? 0.05f : 1); };
    check_in_8_bits(48, 512, 128, 2, weight,
                    [](Scene & scene, int64_t i) { return i % 128 == 5 ? 60 + 6 * scene.normal() : scene.normal(); });
}

TEST(matmul_in_8_bits_does_not_overflow_when_a_token_equals_a_row) {
    // Each pattern comes with both signs, so the means are small and both sides stay alike. One large value
    // is spread evenly by the rotation, and a constant row is gathered into one.
    for (int kind = 0; kind < 3; ++kind) {
        const Values alike = [kind](Scene &, int64_t i) {
            const int64_t row = i / 256, k = i % 256;
            const float value = kind == 0 ? std::sin(0.37f * k * k) : kind == 1 ? k == 0 : 1.0f;
            return row % 2 ? value : -value;
        };
        check_in_8_bits(48, 256, 96, 1, alike, alike);
    }
}

TEST(a_product_with_its_bias_gelu_residual_and_relu_matches_the_reference) {
    for (int parts = 1; parts < 16; ++parts) {
        const int rows = parts % 2 ? 53 : 64, tokens = 37;
        Product product(
            GGML_TYPE_F16, rows, 64, tokens, [](Scene & scene, int64_t) { return scene.normal() / 4; }, noise);
        Scene & scene = product.scene;
        ggml_tensor * bias = scene.filled(GGML_TYPE_F32, {rows, 1, 1}, [&](int64_t) { return scene.normal(); });
        ggml_tensor * residual =
            scene.filled(GGML_TYPE_F32, {rows, tokens, 1}, [&](int64_t) { return scene.normal(); });
        ggml_tensor * result = product.op;
        if (parts & 1) result = ggml_add(scene.context(), result, bias);
        if (parts & 2) result = ggml_gelu(scene.context(), result);
        if (parts & 4) result = ggml_add(scene.context(), residual, result);
        if (parts & 8) result = ggml_relu(scene.context(), result);

        std::vector<float> wanted = product.wanted();
        const std::vector<float> biases = Scene::floats(bias), residuals = Scene::floats(residual);
        for (size_t i = 0; i < wanted.size(); ++i) {
            const double biased = wanted[i] + (parts & 1 ? biases[i % rows] : 0);
            wanted[i] = float((parts & 2 ? gelu(biased) : biased) + (parts & 4 ? residuals[i] : 0));
            if (parts & 8) wanted[i] = std::max(wanted[i], 0.0f);
        }
        EXPECT(worst_row_error(scene.compute(result, 1 + parts % 3), wanted, rows) < BOUND_16);
        const bool was_fused = std::isnan(Scene::floats(product.op).front());
        EXPECT(was_fused == tide_cpu_enabled());
    }
}

TEST(a_product_that_is_read_twice_is_written) {
    Product product(GGML_TYPE_Q8_0, 24, 64, 16, noise, noise);
    ggml_context * ctx = product.scene.context();
    std::vector<float> wanted = product.wanted();
    for (float & value : wanted) value = float(gelu(value) + value);
    const std::vector<float> got = product.scene.compute(ggml_add(ctx, ggml_gelu(ctx, product.op), product.op), 2);
    EXPECT(worst_row_error(got, wanted, 24) < 3e-2);
}

TEST(a_layer_norm_and_a_cast_match_the_reference) {
    constexpr int WIDTH = 72, TOKENS = 7;
    Scene scene(1);
    const auto filled = [&](int rows) {
        return scene.filled(GGML_TYPE_F32, {WIDTH, rows, 1}, [&](int64_t) { return 3 + scene.normal(); });
    };
    ggml_tensor *input = filled(TOKENS), *weight = filled(1), *bias = filled(1);
    ggml_context * ctx = scene.context();
    ggml_tensor * normed = ggml_add(ctx, ggml_mul(ctx, ggml_norm(ctx, input, 0.01f), weight), bias);

    const std::vector<float> x = Scene::floats(input), weights = Scene::floats(weight), biases = Scene::floats(bias);
    std::vector<float> wanted;
    for (int token = 0; token < TOKENS; ++token) {
        double mean = 0, variance = 0;
        for (int i = 0; i < WIDTH; ++i) mean += x[token * WIDTH + i] / WIDTH;
        for (int i = 0; i < WIDTH; ++i) variance += std::pow(x[token * WIDTH + i] - mean, 2) / WIDTH;
        for (int i = 0; i < WIDTH; ++i)
            wanted.push_back(
                float((x[token * WIDTH + i] - mean) / std::sqrt(variance + 0.01) * weights[i] + biases[i]));
    }
    EXPECT(worst_row_error(scene.compute(normed, 3), wanted, WIDTH) < 1e-5);

    ggml_tensor * by_head = ggml_permute(ctx, ggml_reshape_3d(ctx, input, WIDTH / 3, 3, TOKENS), 0, 2, 1, 3);
    const std::vector<float> cast = scene.compute(ggml_cast(ctx, by_head, GGML_TYPE_F16), 2);
    for (int i = 0; i < WIDTH * TOKENS; ++i) {
        const int head = i / 24 / TOKENS, token = i / 24 % TOKENS;
        EXPECT(cast[i] == ggml_fp16_to_fp32(ggml_fp32_to_fp16(x[token * WIDTH + head * 24 + i % 24])));
    }
}
