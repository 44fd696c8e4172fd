// Rounds a chunk of weights or of a token to bytes, within the limits that tile_8.h states.
//
// `quantize_weights` returns the scale. `quantize_tokens` takes eight tokens, each of which `rotated(t, chunk)`
// gives, into the lanes from `lane`.
#pragma once

#include <algorithm>
#include <cmath>

#include "rotation.h"
#include "tile_8.h"

namespace tide::cpu {

TIDE_INLINE void store_words(int32_t * aligned, __m256 words) {
    _mm256_store_si256(reinterpret_cast<__m256i *>(aligned), __m256i(words));
}

#ifdef __AVX512VNNI__

// Writes the values in their order, each with `flip` added, and returns the scale.
TIDE_INLINE float round_chunk(const Chunk & chunk, char flip, void * aligned) {
    Wide::Floats most[4] = {};
    TIDE_UNROLL for (int i = 0; i < VECTORS_IN_CHUNK; ++i) most[i % 4] =
        Wide::max(most[i % 4], _mm512_abs_ps(chunk[i]));
    const float largest = _mm512_reduce_max_ps(Wide::max(Wide::max(most[0], most[1]), Wide::max(most[2], most[3])));
    const float gain = gain_for(127, largest);
    TIDE_UNROLL for (int i = 0; i < VECTORS_IN_CHUNK; ++i) {
        const __m128i bytes = _mm512_cvtepi32_epi8(__m512i(Wide::round(chunk[i] * gain)));
        static_cast<__m128i *>(aligned)[i] = bytes ^ _mm_set1_epi8(flip);
    }
    return largest * (1.0f / 127);
}

TIDE_INLINE float quantize_weights(const Chunk & chunk, uint8_t * out) { return round_chunk(chunk, -128, out); }

template <typename Rotated> void quantize_tokens(const Rotated & rotated, TokenChunk & out, int lane, float * scales) {
    constexpr int WORDS = CHUNK / 4;
    __m256 words[LANES][WORDS / LANES];  // [token]
    for (int t = 0; t < LANES; ++t) {
        Chunk chunk;
        rotated(t, chunk);
        scales[t] = round_chunk(chunk, 0, words[t]);
    }
    __m256i sums = {};  // of 2 * WORDS bytes each, which fit into 16 bits
    for (int first = 0; first < WORDS; first += LANES) {
        __m256 block[LANES];
        TIDE_UNROLL for (int t = 0; t < LANES; ++t) block[t] = words[t][first / LANES];
        transpose(block);
        TIDE_UNROLL for (int i = 0; i < LANES; ++i) {
            store_words(out.steps[first + i] + lane, block[i]);
            sums = _mm256_add_epi16(sums, _mm256_maddubs_epi16(_mm256_set1_epi8(1), __m256i(block[i])));
        }
    }
    store_words(out.starts + lane, __m256(_mm256_madd_epi16(sums, _mm256_set1_epi16(-128))));
}

#else

// A chunk is 32 vectors. Lane j of all of them is run j, and vectors 4i to 4i + 3 are step i. So
// measuring a run takes no work across lanes.

// By the Cauchy-Schwarz inequality, a 16-bit sum is at most the product of these lengths of its two
// sides. Rounding 16 values adds at most 2 to a length.
constexpr int WEIGHT_LENGTH = 210, TOKEN_LENGTH = 152;
constexpr int MAX_FACTOR = 2048;
static_assert((WEIGHT_LENGTH + 2) * (TOKEN_LENGTH + 2) <= INT16_MAX, "a run's sums must fit");
static_assert(int64_t{2} * RUNS * INT16_MAX * (MAX_FACTOR + 1) <= INT32_MAX, "a chunk's sum must fit");

// For the first or the second pair of each step of each run: the smallest value of one level at which
// the values are bytes and are no longer than `length`.
template <bool LIMITS_PAIRS> TIDE_INLINE __m256 finest_level(const Chunk & chunk, int pair, float length) {
    __m256 most = {}, squares = {};
    TIDE_UNROLL for (int step = 0; step < STEPS; ++step) {
        const __m256 a = chunk[4 * step + 2 * pair], b = chunk[4 * step + 2 * pair + 1];
        __m256 larger = _mm256_max_ps(magnitude(a), magnitude(b));
        if (LIMITS_PAIRS) larger = _mm256_max_ps(larger, magnitude(a + b));
        most = _mm256_max_ps(most, larger);
        squares += _mm256_fmadd_ps(a, a, b * b);
    }
    const __m256 level = most * (1.0f / 127);
    return _mm256_max_ps(level, _mm256_sqrt_ps(squares) * (1 / length));
}

// Returns a step's four signed bytes in each lane. Each pair has its gain.
TIDE_INLINE __m256i round_step(const Chunk & chunk, int step, const __m256 (&gains)[2]) {
    __m256i values[4];
    TIDE_UNROLL for (int i = 0; i < 4; ++i) values[i] = _mm256_cvtps_epi32(chunk[4 * step + i] * gains[i / 2]);
    const __m256i bytes =
        _mm256_packs_epi16(_mm256_packs_epi32(values[0], values[1]), _mm256_packs_epi32(values[2], values[3]));
    const __m128i by_lane = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(by_lane));
}

// Writes [step][run][4].
TIDE_INLINE float quantize_weights(const Chunk & chunk, uint8_t * out) {
    const float level = max_of_lanes(
        _mm256_max_ps(finest_level<false>(chunk, 0, WEIGHT_LENGTH), finest_level<false>(chunk, 1, WEIGHT_LENGTH)));
    const __m256 gain = _mm256_set1_ps(gain_for(1, level));
    TIDE_UNROLL for (int step = 0; step < STEPS; ++step) {
        reinterpret_cast<__m256i *>(out)[step] = round_step(chunk, step, {gain, gain}) ^ _mm256_set1_epi8(-128);
    }
    return level;
}

template <typename Rotated> void quantize_tokens(const Rotated & rotated, TokenChunk & out, int lane, float * scales) {
    __m256 steps[STEPS][LANES], starts[LANES], factors[LANES];  // [token], with a lane for each run
    for (int t = 0; t < LANES; ++t) {
        Chunk chunk;
        rotated(t, chunk);
        const __m256 levels[] = {finest_level<true>(chunk, 0, TOKEN_LENGTH),
                                 finest_level<true>(chunk, 1, TOKEN_LENGTH)};
        scales[t] = max_of_lanes(_mm256_max_ps(levels[0], levels[1])) / MAX_FACTOR;
        const __m256 gain = _mm256_set1_ps(gain_for(1, scales[t])), one = _mm256_set1_ps(1);
        __m256 whole[2], gains[2];
        TIDE_UNROLL for (int pair = 0; pair < 2; ++pair) {
            whole[pair] = _mm256_max_ps(_mm256_ceil_ps(levels[pair] * gain), one);
            gains[pair] = gain / whole[pair];
        }
        factors[t] = __m256(_mm256_cvtps_epi32(whole[0]) | _mm256_slli_epi32(_mm256_cvtps_epi32(whole[1]), 16));

        __m256i sums = {};
        TIDE_UNROLL for (int step = 0; step < STEPS; ++step) {
            const __m256i bytes = round_step(chunk, step, gains);
            sums = _mm256_add_epi16(sums, _mm256_maddubs_epi16(_mm256_set1_epi8(1), bytes));
            steps[step][t] = __m256(bytes);
        }
        starts[t] = __m256(_mm256_mullo_epi16(sums, _mm256_set1_epi16(-128)));
    }

    for (int step = 0; step < STEPS; ++step) {
        transpose(steps[step]);
        TIDE_UNROLL for (int run = 0; run < RUNS; ++run)
            store_words(out.runs[run].steps[step] + lane, steps[step][run]);
    }
    transpose(starts);
    transpose(factors);
    TIDE_UNROLL for (int run = 0; run < RUNS; ++run) {
        store_words(out.runs[run].starts + lane, starts[run]);
        store_words(out.runs[run].factors + lane, factors[run]);
    }
}

#endif

}  // namespace tide::cpu
