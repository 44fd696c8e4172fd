// The operations that we run in place of upstream's. Each `*_work_size` is 0 for an operation
// that its kernel does not take.
#pragma once

#include "ggml-cpu-impl.h"
#include "ggml.h"

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define TIDE_CPU_KERNELS 1

namespace tide::cpu {

size_t matmul_work_size(const ggml_tensor * op, int n_threads);
void matmul(const ggml_compute_params & params, ggml_tensor * op);

size_t attention_work_size(const ggml_tensor * op, int n_threads);
void attention(const ggml_compute_params & params, ggml_tensor * op);

}  // namespace tide::cpu
#endif
