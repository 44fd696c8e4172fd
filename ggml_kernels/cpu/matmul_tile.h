// The inner loop of the Q8_0 product, and the shapes that suit it, for AVX-512 VNNI or else AVX2.
//
// `accumulate<VECTORS>` adds to sums[ROWS][TILE] one chunk of ROWS weight rows times the first
// VECTORS halves of a tile of tokens. The two forms give the same bits.
#pragma once

#include <cstring>

#include "avx2.h"

namespace tide::cpu {

constexpr int CHUNK = 256;  // values that share a scale

#ifdef __AVX512VNNI__

constexpr int TILE = 32;   // tokens in a register tile: two vectors
constexpr int ROWS = 12;   // weight rows in a register tile
constexpr int PANEL = 48;  // weight rows widened at a time; they stay in L2

template <int VECTORS>
void accumulate(const int16_t * weights, const float * weight_scales, const int16_t * tokens,
                const float * token_scales, int length, float * sums) {
    __m512i totals[ROWS][VECTORS] = {};
    for (const int16_t * const end = weights + length; weights < end; weights += 2, tokens += 2 * TILE) {
        __m512i pairs[VECTORS];
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) {
            pairs[v] = _mm512_load_si512(tokens + v * TILE);
            _mm_prefetch(tokens + v * TILE + 32 * TILE, _MM_HINT_T0);
        }
        TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
            int32_t pair;
            std::memcpy(&pair, weights + r * CHUNK, sizeof pair);
            const __m512i factor = _mm512_set1_epi32(pair);
            // From the intrinsic, GCC copies each sum before it adds to it.
            TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) {
                asm("vpdpwssd %2, %1, %0" : "+v"(totals[r][v]) : "v"(pairs[v]), "v"(factor));
            }
        }
    }
    TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) {
            const __m512 scale = _mm512_load_ps(token_scales + v * TILE / 2) * weight_scales[r];
            float * sum = sums + r * TILE + v * TILE / 2;
            _mm512_store_ps(sum, _mm512_fmadd_ps(_mm512_cvtepi32_ps(totals[r][v]), scale, _mm512_load_ps(sum)));
        }
    }
}

#else

constexpr int TILE = 16, ROWS = 6, PANEL = 24;

// clang-format off
#define TIDE_ROW(r, low, high)                              \
    "vpbroadcastd " #r " * %c[row](%[weights]), %%ymm14\n"  \
    "vpmaddwd %%ymm14, %%ymm12, %%ymm15\n"                  \
    "vpaddd %%ymm15, %%ymm" #low ", %%ymm" #low "\n"        \
    ".if %c[vectors] == 2\n"                                \
    "vpmaddwd %%ymm14, %%ymm13, %%ymm14\n"                  \
    "vpaddd %%ymm14, %%ymm" #high ", %%ymm" #high "\n"      \
    ".endif\n"
// clang-format on

// The loop is in assembly because it needs all 16 registers, and from intrinsics GCC spills the
// sums. Row r adds into ymm(2r) and ymm(2r + 1); ymm12 and ymm13 hold a pair of values of each token.
template <int VECTORS>
void accumulate(const int16_t * weights, const float * weight_scales, const int16_t * tokens,
                const float * token_scales, int length, float * sums) {
    __m256i totals[2 * ROWS];
    const int16_t * const end = weights + length;
    asm(R"(
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
            vpxor %%xmm\n, %%xmm\n, %%xmm\n
        .endr
        .p2align 5
    1:  vmovdqa (%[tokens]), %%ymm12
        vmovdqa 32(%[tokens]), %%ymm13
    )" TIDE_ROW(0, 0, 1) TIDE_ROW(1, 2, 3) TIDE_ROW(2, 4, 5) TIDE_ROW(3, 6, 7) TIDE_ROW(4, 8, 9) TIDE_ROW(5, 10, 11) R"(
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
        : "memory", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",
          "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");

    TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) {
            const __m256 scale =
                _mm256_mul_ps(_mm256_load_ps(token_scales + v * LANES), _mm256_set1_ps(weight_scales[r]));
            float * sum = sums + r * TILE + v * LANES;
            _mm256_store_ps(sum, _mm256_fmadd_ps(_mm256_cvtepi32_ps(totals[2 * r + v]), scale, _mm256_load_ps(sum)));
        }
    }
}

#endif

}  // namespace tide::cpu
