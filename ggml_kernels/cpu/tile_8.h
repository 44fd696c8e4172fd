// The inner loop of products in 8 bits, for AVX-512 VNNI or else AVX2.
//
// `accumulate_8` adds to sums[ROWS][TILE] the product of weights[ROWS][CHUNK] and the first VECTORS
// halves of a chunk of tokens. The instructions want one side unsigned, so weights are stored plus
// 128, and each sum starts from minus 128 times its tokens' values.
#pragma once

#include "tile.h"

namespace tide::cpu {

#ifdef __AVX512VNNI__

struct TokenChunk {
    int32_t starts[TILE];
    int32_t steps[CHUNK / 4][TILE];  // of four values
};

template <int VECTORS>
void accumulate_8(const uint8_t * weights, const float * weight_scales, const TokenChunk * tokens,
                  const float * token_scales, float * sums) {
    Wide::Ints totals[ROWS][2];
    TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) totals[r][v] =
            reinterpret_cast<const Wide::Ints *>(tokens->starts)[v];
    }
    add_steps<VECTORS, dot_quads, CHUNK>(totals, weights, tokens->steps, CHUNK / 4);
    scale_totals<VECTORS, true>(totals, weight_scales, token_scales, sums);
}

#else

constexpr int RUNS = 8, STEPS = 8;  // a chunk's runs, and a run's steps of four values

// AVX2 multiplies bytes twice as fast as words only for as long as the sums stay in 16 bits. So a token
// has two such sums in each run, of 16 products each, which are then widened with a factor of their own.
// They may wrap on the way. Preconditions: each ends within 16 bits, and no pair of a token's values adds
// up to more than 128, where the multiplication would saturate.
struct TokenChunk {
    struct Run {
        int32_t starts[TILE], steps[STEPS][TILE], factors[TILE];
    } runs[RUNS];
};

// clang-format off
#define TIDE_START_8(r, low, high)                             \
    "vpbroadcastd " #r " * %c[row](%[weights]), %%ymm14\n"     \
    "vpmaddubsw %%ymm12, %%ymm14, %%ymm" #low "\n"             \
    "vpaddw (%[tokens]), %%ymm" #low ", %%ymm" #low "\n"       \
    ".if %c[vectors] == 2\n"                                   \
    "vpmaddubsw %%ymm13, %%ymm14, %%ymm" #high "\n"            \
    "vpaddw 32(%[tokens]), %%ymm" #high ", %%ymm" #high "\n"   \
    ".endif\n"

#define TIDE_ROW_8(r, low, high)                                            \
    "vpbroadcastd 32 * \\step + " #r " * %c[row](%[weights]), %%ymm14\n"    \
    "vpmaddubsw %%ymm12, %%ymm14, %%ymm15\n"                                \
    "vpaddw %%ymm15, %%ymm" #low ", %%ymm" #low "\n"                        \
    ".if %c[vectors] == 2\n"                                                \
    "vpmaddubsw %%ymm13, %%ymm14, %%ymm14\n"                                \
    "vpaddw %%ymm14, %%ymm" #high ", %%ymm" #high "\n"                      \
    ".endif\n"

#define TIDE_WIDEN_8(n, factors)                                    \
    "vpmaddwd %%ymm" #factors ", %%ymm" #n ", %%ymm" #n "\n"        \
    "vpaddd " #n " * 32(%[totals]), %%ymm" #n ", %%ymm" #n "\n"     \
    "vmovdqa %%ymm" #n ", " #n " * 32(%[totals])\n"

#define TIDE_END_8(r, low, high) \
    TIDE_WIDEN_8(low, 12) ".if %c[vectors] == 2\n" TIDE_WIDEN_8(high, 13) ".endif\n"

// Each turn of the loop is one run.
template <int VECTORS>
void accumulate_8(const uint8_t * weights, const float * weight_scales, const TokenChunk * tokens,
                  const float * token_scales, float * sums) {
    Narrow::Ints totals[ROWS][2];
    const uint8_t * const end = weights + 4 * RUNS;
    asm(R"(
        vpxor %%xmm0, %%xmm0, %%xmm0
        .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
            vmovdqa %%ymm0, \n * 32(%[totals])
        .endr
        .p2align 5
    1:  vmovdqa 64(%[tokens]), %%ymm12
        vmovdqa 96(%[tokens]), %%ymm13
    )"  TIDE_EACH_ROW(TIDE_START_8) R"(
        .irp step, 1, 2, 3, 4, 5, 6, 7
            vmovdqa 64 * \step + 64(%[tokens]), %%ymm12
            vmovdqa 64 * \step + 96(%[tokens]), %%ymm13
    )"      TIDE_EACH_ROW(TIDE_ROW_8) R"(
        .endr
        vmovdqa 576(%[tokens]), %%ymm12
        vmovdqa 608(%[tokens]), %%ymm13
    )"  TIDE_EACH_ROW(TIDE_END_8) R"(
        add $4, %[weights]
        add $640, %[tokens]
        cmp %[end], %[weights]
        jne 1b
    )"
        : [weights] "+&r"(weights), [tokens] "+&r"(tokens), "=m"(totals)
        : [end] "r"(end), [totals] "r"(totals), [vectors] "i"(VECTORS), [row] "i"(CHUNK)
        : "memory", "cc", TIDE_ALL_VECTOR_REGISTERS);
    scale_totals<VECTORS, true>(totals, weight_scales, token_scales, sums);
}
// clang-format on

#endif

}  // namespace tide::cpu
