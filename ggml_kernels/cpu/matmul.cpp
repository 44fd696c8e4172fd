// Chooses the form of a matrix product: 8 bits, 16 bits, or upstream's.
#include "kernels.h"

#ifdef TIDE_CPU_KERNELS

#include "ggml-impl.h"
#include "matmul_16.h"
#include "matmul_8.h"

namespace tide::cpu {
namespace {

// The fewest tokens that pay for packing the weights: from Q8_0, from another type, and into 8 bits.
constexpr int MIN_TOKENS_Q8 = 8, MIN_TOKENS = 16, MIN_TOKENS_IN_8_BITS = 96;

// The rounding costs about 1% of the result. That is nothing beside the error of weights that have fewer
// than 8 bits. With others, the graph must allow it.
bool takes_8_bits(const ggml_tensor * op) {
    const ggml_type type = op->src[0]->type;
    const bool is_allowed = type == GGML_TYPE_Q8_0 ? ggml_prec_get_src(op, 1) >= GGML_PREC_Q8 : ggml_is_quantized(type);
    return is_allowed && ggml_nrows(op) >= MIN_TOKENS_IN_8_BITS;
}

}  // namespace

size_t matmul_work_size(const ggml_tensor * op, int n_threads) {
    const ggml_tensor *weights = op->src[0], *input = op->src[1];
    const bool is_repacked = weights->extra != nullptr;
    const bool has_our_types = is_readable(weights->type) && weights->type != GGML_TYPE_F32 && !is_repacked &&
                               input->type == GGML_TYPE_F32 && op->type == GGML_TYPE_F32;
    const bool ours = has_our_types && !op->src[2] && ggml_is_matrix(weights) &&
                      ggml_nrows(input) >= (weights->type == GGML_TYPE_Q8_0 ? MIN_TOKENS_Q8 : MIN_TOKENS) &&
                      ggml_is_contiguous(weights) && ggml_is_contiguous(input) && ggml_is_contiguous(op);
    if (!ours) return 0;
    return takes_8_bits(op) ? work_size_of<Form8>(op, n_threads) : work_size_of<Form16>(op, n_threads);
}

void matmul(const ggml_compute_params & params, const ggml_tensor * op, const Epilogue & epilogue) {
    takes_8_bits(op) ? multiply<Form8>(params, op, epilogue) : multiply<Form16>(params, op, epilogue);
}

}  // namespace tide::cpu

#endif
