// The inner loop of products in 16 bits, for AVX-512 VNNI or else AVX2. The two forms give the same bits.
//
// `accumulate_16` adds to sums[ROWS][TILE] the product of weights[ROWS][CHUNK] and the first VECTORS
// halves of tokens[length / 2][TILE][2]. Precondition: no sum of `length` products passes 31 bits.
#pragma once

#include "tile.h"

namespace tide::cpu {

#ifdef __AVX512VNNI__

template <int VECTORS, bool ADDS = true>
void accumulate_16(const int16_t * weights, const float * weight_scales, const int16_t * tokens,
                   const float * token_scales, int length, float * sums) {
    Wide::Ints totals[ROWS][2] = {};
    add_steps<VECTORS, dot_pairs, CHUNK * sizeof(int16_t)>(totals, weights, tokens, length / 2);
    scale_totals<VECTORS, ADDS>(totals, weight_scales, token_scales, sums);
}

#else

// clang-format off
#define TIDE_ROW_16(r, low, high)                           \
    "vpbroadcastd " #r " * %c[row](%[weights]), %%ymm14\n"  \
    "vpmaddwd %%ymm14, %%ymm12, %%ymm15\n"                  \
    "vpaddd %%ymm15, %%ymm" #low ", %%ymm" #low "\n"        \
    ".if %c[vectors] == 2\n"                                \
    "vpmaddwd %%ymm14, %%ymm13, %%ymm14\n"                  \
    "vpaddd %%ymm14, %%ymm" #high ", %%ymm" #high "\n"      \
    ".endif\n"

template <int VECTORS, bool ADDS = true>
void accumulate_16(const int16_t * weights, const float * weight_scales, const int16_t * tokens,
                   const float * token_scales, int length, float * sums) {
    Narrow::Ints totals[ROWS][2];
    const int16_t * const end = weights + length;
    asm(R"(
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
            vpxor %%xmm\n, %%xmm\n, %%xmm\n
        .endr
        .p2align 5
    1:  vmovdqa (%[tokens]), %%ymm12
        vmovdqa 32(%[tokens]), %%ymm13
    )"  TIDE_EACH_ROW(TIDE_ROW_16) R"(
        add $4, %[weights]
        add $64, %[tokens]
        cmp %[end], %[weights]
        jne 1b
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
            vmovdqa %%ymm\n, \n * 32(%[totals])
        .endr
    )"
        : [weights] "+&r"(weights), [tokens] "+&r"(tokens), "=m"(totals)
        : [end] "r"(end), [totals] "r"(totals), [vectors] "i"(VECTORS), [row] "i"(CHUNK * sizeof(int16_t))
        : "memory", "cc", TIDE_ALL_VECTOR_REGISTERS);
    scale_totals<VECTORS, ADDS>(totals, weight_scales, token_scales, sums);
}
// clang-format on

#endif

// Returns the 16 values from `values`, times `gain`, in the order of the pack instruction.
TIDE_INLINE __m256i packed_16(const float * values, float gain) {
    return _mm256_packs_epi32(_mm256_cvtps_epi32(_mm256_loadu_ps(values) * gain),
                              _mm256_cvtps_epi32(_mm256_loadu_ps(values + LANES) * gain));
}

// Writes one row of weights, scaled so that its largest is `most`. Returns the scale that undoes that.
// Precondition, here and below: `length` is a multiple of 16.
inline float pack_row_16(const float * values, int length, int most, int16_t * out) {
    const float largest = max_magnitude(values, length), gain = gain_for(most, largest);
    for (int k = 0; k < length; k += 2 * LANES) {
        _mm256_store_si256(reinterpret_cast<__m256i *>(out + k),
                           _mm256_permute4x64_epi64(packed_16(values + k, gain), 0xD8));
    }
    return largest / most;
}

// The same for eight tokens. `out` and `scales` point to the lane of the first.
inline void pack_tokens_16(const float * const (&rows)[LANES], int length, int most, int16_t * out, float * scales) {
    float gains[LANES];
    for (int t = 0; t < LANES; ++t) {
        const float largest = max_magnitude(rows[t], length);
        gains[t] = gain_for(most, largest), scales[t] = largest / most;
    }
    for (int k = 0; k < length; k += 2 * LANES) {
        __m256 pairs[LANES];
        TIDE_UNROLL for (int t = 0; t < LANES; ++t) pairs[t] = _mm256_castsi256_ps(packed_16(rows[t] + k, gains[t]));
        transpose(pairs);
        constexpr int packs_order[LANES] = {0, 1, 4, 5, 2, 3, 6, 7};
        TIDE_UNROLL for (int i = 0; i < LANES; ++i) {
            _mm256_store_ps(reinterpret_cast<float *>(out + (k + 2 * packs_order[i]) * TILE), pairs[i]);
        }
    }
}

}  // namespace tide::cpu
