// The shape of the register tile that the inner loops fill: ROWS rows of weights times TILE tokens.
#pragma once

#include <cstring>

#include "chunks.h"
#include "vectors.h"

#ifdef __AVX512VNNI__
#include "cpu/vnni.h"
#endif

namespace tide::cpu {

#ifdef __AVX512VNNI__
constexpr bool HAS_VNNI = true;
using Half = Wide;  // a vector with a lane for each of half a tile's tokens
#else
constexpr bool HAS_VNNI = false;
using Half = Narrow;
#endif

constexpr int TILE = 2 * Half::LANES;
constexpr int ROWS = HAS_VNNI ? 12 : 6;

// sums[row][token] += totals[row][token] * weight_scales[row] * token_scales[token]; or =, unless it ADDS.
template <int VECTORS, bool ADDS>
TIDE_INLINE void scale_totals(const Half::Ints (&totals)[ROWS][2], const float * weight_scales,
                              const float * token_scales, float * sums) {
    TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) {
            const auto scale = Half::load(token_scales + v * Half::LANES) * weight_scales[r];
            const auto total = __builtin_convertvector(totals[r][v], Half::Floats);
            float * sum = sums + r * TILE + v * Half::LANES;
            Half::store(sum, ADDS ? Half::fma(total, scale, Half::load(sum)) : total * scale);
        }
    }
}

#ifdef __AVX512VNNI__
// Adds to `totals` so many steps. A step is a 32-bit word of each weight row and of each token.
template <int VECTORS, void (*DOT)(Wide::Ints &, Wide::Ints, Wide::Ints), int ROW_BYTES>
TIDE_INLINE void add_steps(Wide::Ints (&totals)[ROWS][2], const void * weights, const void * tokens, int steps) {
    const char * word = static_cast<const char *>(weights);
    const Wide::Ints * words = static_cast<const Wide::Ints *>(tokens);
    for (const char * const end = word + 4 * steps; word < end; word += 4, words += 2) {
        Wide::Ints halves[VECTORS];
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) {
            halves[v] = words[v];
            _mm_prefetch(words + v + 32, _MM_HINT_T0);
        }
        TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
            int32_t factor;
            std::memcpy(&factor, word + r * ROW_BYTES, sizeof factor);
            TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) DOT(totals[r][v], Wide::Ints{} + factor, halves[v]);
        }
    }
}
#else
// For AVX2's loops, which are in assembly because they need all 16 registers, and from intrinsics GCC spills
// the sums. Row r adds into ymm(2r) and ymm(2r + 1); ymm12 and ymm13 hold a 32-bit word of each token.
#define TIDE_EACH_ROW(DO) DO(0, 0, 1) DO(1, 2, 3) DO(2, 4, 5) DO(3, 6, 7) DO(4, 8, 9) DO(5, 10, 11)
#define TIDE_ALL_VECTOR_REGISTERS                                                                              \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", \
        "xmm13", "xmm14", "xmm15"
#endif

}  // namespace tide::cpu
