// The operations that we run in place of upstream's. Each `*_work_size` is 0 for an operation
// that its kernel does not take.
#pragma once

#include <cstring>

#include "ggml-cpu-impl.h"
#include "ggml.h"

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define TIDE_CPU_KERNELS 1

namespace tide::cpu {

// What is done to a product on its way out: result = relu(gelu(product + bias) + residual),
// less what is absent.
struct Epilogue {
    ggml_tensor * result;
    const float * bias = nullptr;
    bool has_gelu = false;
    const float * residual = nullptr;
    bool has_relu = false;
};

size_t matmul_work_size(const ggml_tensor * op, int n_threads);
void matmul(const ggml_compute_params & params, const ggml_tensor * op, const Epilogue & epilogue);

struct AttentionParams {
    float scale, max_bias, logit_softcap;

    explicit AttentionParams(const ggml_tensor * op) { std::memcpy(this, op->op_params, sizeof *this); }
};

constexpr float NO_SCORE = -1e30f;

size_t attention_work_size(const ggml_tensor * op, int n_threads);
void attention(const ggml_compute_params & params, ggml_tensor * op);

size_t encoder_attention_work_size(const ggml_tensor * op, int n_threads);
void encoder_attention(const ggml_compute_params & params, ggml_tensor * op);

// Precondition: all is contiguous F32, in rows of whole vectors.
void layer_norm(const ggml_compute_params & params, const ggml_tensor * norm, const float * weight, const float * bias,
                ggml_tensor * result);

bool is_cast_to_f16(const ggml_tensor * op);
void cast_to_f16(const ggml_compute_params & params, ggml_tensor * op);

// These run a node together with some that follow it, and return how many followed. With 0, nothing has run.
// Precondition for the first: `matmul` takes the node.
int fused_matmul(const ggml_compute_params & params, const ggml_cgraph * graph, int node);
int fused_norm(const ggml_compute_params & params, const ggml_cgraph * graph, int node);

}  // namespace tide::cpu
#endif
