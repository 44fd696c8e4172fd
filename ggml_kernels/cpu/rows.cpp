// Two passes over rows that upstream makes slowly: a layer norm with its weight and bias, and a cast to F16.
#include "kernels.h"

#ifdef TIDE_CPU_KERNELS

#include <cmath>

#include "avx2.h"
#include "ggml-impl.h"

namespace tide::cpu {

void layer_norm(const ggml_compute_params & params, const ggml_tensor * norm, const float * weight, const float * bias,
                ggml_tensor * result) {
    const int64_t width = norm->ne[0];
    const Share rows(ggml_nrows(norm), params.ith, params.nth);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
        const float * in = static_cast<const float *>(norm->src[0]->data) + row * width;
        float * out = static_cast<float *>(result->data) + row * width;
        const auto at = [](const float * values, int64_t i) { return _mm256_loadu_ps(values + i); };
        __m256 sum = {}, squares = {};
        for (int64_t i = 0; i < width; i += LANES) sum += at(in, i);
        const float mean = sum_of_lanes(sum) / width;
        for (int64_t i = 0; i < width; i += LANES) squares += (at(in, i) - mean) * (at(in, i) - mean);
        const float gain = 1 / std::sqrt(sum_of_lanes(squares) / width + ggml_get_op_params_f32(norm, 0));
        for (int64_t i = 0; i < width; i += LANES)
            _mm256_storeu_ps(out + i, _mm256_fmadd_ps((at(in, i) - mean) * gain, at(weight, i), at(bias, i)));
    }
}

bool is_cast_to_f16(const ggml_tensor * op) {
    const ggml_tensor * from = op->src[0];
    return from->type == GGML_TYPE_F32 && op->type == GGML_TYPE_F16 && ggml_are_same_shape(from, op) &&
           ggml_is_contiguous(op) && from->nb[0] == sizeof(float) && op->ne[0] % LANES == 0;
}

void cast_to_f16(const ggml_compute_params & params, ggml_tensor * op) {
    const ggml_tensor * from = op->src[0];
    const Share share(op->ne[1], params.ith, params.nth);
    for (int64_t i1 = share.begin; i1 < share.end; ++i1) {
        for (int64_t plane = 0; plane < op->ne[2] * op->ne[3]; ++plane) {
            const int64_t offset = i1 * from->nb[1] + plane % op->ne[2] * from->nb[2] + plane / op->ne[2] * from->nb[3];
            const float * in = reinterpret_cast<const float *>(static_cast<const char *>(from->data) + offset);
            uint16_t * out = static_cast<uint16_t *>(op->data) + (plane * op->ne[1] + i1) * op->ne[0];
            for (int64_t i = 0; i < op->ne[0]; i += LANES) {
                _mm_storeu_si128(reinterpret_cast<__m128i *>(out + i),
                                 _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT));
            }
        }
    }
}

}  // namespace tide::cpu

#endif
