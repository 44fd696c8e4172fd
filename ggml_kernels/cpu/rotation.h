// The Walsh-Hadamard transform of a chunk, which spreads an outlier over all of it.
#pragma once

#include "tile.h"

namespace tide::cpu {

constexpr int VECTORS_IN_CHUNK = CHUNK / Half::LANES;
using Chunk = Half::Floats[VECTORS_IN_CHUNK];

// On both sides, the rotation multiplies their product by this.
constexpr float ROTATION_GAIN = CHUNK;

template <int SIZE> TIDE_INLINE void hadamard(Half::Floats (&values)[SIZE]) {
    TIDE_UNROLL for (int gap = 1; gap < SIZE; gap *= 2) {
        TIDE_UNROLL for (int i = 0; i < SIZE; ++i) {
            if (i & gap) continue;
            const Half::Floats a = values[i], b = values[i + gap];
            values[i] = a + b, values[i + gap] = a - b;
        }
    }
}

#ifdef __AVX512VNNI__

TIDE_INLINE __m512 hadamard_of_lanes(__m512 v) {
    constexpr Wide::Ints lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const auto signs = [&](int gap) { return __builtin_convertvector(((lanes & gap) != 0) | 1, __m512); };
    v = Wide::fma(v, signs(1), _mm512_permute_ps(v, 0xB1));
    v = Wide::fma(v, signs(2), _mm512_permute_ps(v, 0x4E));
    v = Wide::fma(v, signs(4), _mm512_shuffle_f32x4(v, v, 0xB1));
    return Wide::fma(v, signs(8), _mm512_shuffle_f32x4(v, v, 0x4E));
}

// `vector(i)` gives each vector of the chunk.
template <typename Vector> TIDE_INLINE void rotate(const Vector & vector, Chunk & chunk) {
    TIDE_UNROLL for (int i = 0; i < VECTORS_IN_CHUNK; ++i) chunk[i] = hadamard_of_lanes(vector(i));
    hadamard(chunk);
}

#else

TIDE_INLINE __m256 hadamard_of_lanes(__m256 v) {
    v = _mm256_fmadd_ps(v, _mm256_setr_ps(1, -1, 1, -1, 1, -1, 1, -1), _mm256_permute_ps(v, 0xB1));
    v = _mm256_fmadd_ps(v, _mm256_setr_ps(1, 1, -1, -1, 1, 1, -1, -1), _mm256_permute_ps(v, 0x4E));
    return _mm256_fmadd_ps(v, _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1), _mm256_permute2f128_ps(v, v, 1));
}

// In two passes, since a chunk does not fit into AVX2's registers.
template <typename Vector> TIDE_INLINE void rotate(const Vector & vector, Chunk & chunk) {
    constexpr int FOURS = VECTORS_IN_CHUNK / 4;
    TIDE_UNROLL for (int first = 0; first < 4; ++first) {
        __m256 across[FOURS];
        TIDE_UNROLL for (int i = 0; i < FOURS; ++i) across[i] = hadamard_of_lanes(vector(4 * i + first));
        hadamard(across);
        TIDE_UNROLL for (int i = 0; i < FOURS; ++i) chunk[4 * i + first] = across[i];
    }
    TIDE_UNROLL for (int i = 0; i < FOURS; ++i) hadamard(reinterpret_cast<__m256(&)[4]>(chunk[4 * i]));
}

#endif

}  // namespace tide::cpu
