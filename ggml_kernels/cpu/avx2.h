// Small pieces shared by the AVX2 kernels.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

#define TIDE_INLINE inline __attribute__((always_inline))
#define TIDE_UNROLL _Pragma("GCC unroll 16")

namespace tide::cpu {

constexpr int LANES = 8;
constexpr size_t CACHE_LINE = 64;

// ggml's Q8_0 block: 32 values, each `scale * quants[i]`.
struct BlockQ8 {
    static constexpr int SIZE = 32;
    uint16_t scale;
    int8_t quants[SIZE];
};

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The part of `count` things that one of `parts` threads takes.
struct Share {
    int64_t begin, end;

    Share(int64_t count, int64_t part, int64_t parts) : begin(count * part / parts), end(count * (part + 1) / parts) {}
};

// Hands out aligned pieces of a work buffer. Over a null buffer it only measures.
class Arena {
  public:
    explicit Arena(void * buffer) : start_(reinterpret_cast<uintptr_t>(buffer)), next_(start_) {}

    template <typename T> T * take(size_t count) {
        const uintptr_t piece = (next_ + CACHE_LINE - 1) & ~(CACHE_LINE - 1);
        next_ = piece + count * sizeof(T);
        return reinterpret_cast<T *>(piece);
    }

    // Takes a piece for each thread, and returns this one's.
    template <typename T> T * take_own(size_t count, int thread, int n_threads) {
        T * own = nullptr;
        for (int i = 0; i < n_threads; ++i) {
            T * piece = take<T>(count);
            if (i == thread) own = piece;
        }
        return own;
    }

    // Includes the slack that aligning a real buffer may cost.
    size_t size() const { return next_ - start_ + CACHE_LINE; }

  private:
    uintptr_t start_, next_;
};

TIDE_INLINE __m256 magnitude(__m256 values) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0f), values); }

TIDE_INLINE float max_of_lanes(__m256 values) {
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

TIDE_INLINE float sum_of_lanes(__m256 values) {
    __m128 half = _mm256_castps256_ps128(values) + _mm256_extractf128_ps(values, 1);
    half += _mm_movehl_ps(half, half);
    return _mm_cvtss_f32(half + _mm_movehdup_ps(half));
}

// Precondition: `count` is a multiple of 16.
inline float max_magnitude(const float * values, int count) {
    __m256 most[2] = {};
    for (int i = 0; i < count; i += 2 * LANES) {
        TIDE_UNROLL for (int j = 0; j < 2; ++j) most[j] =
            _mm256_max_ps(most[j], magnitude(_mm256_loadu_ps(values + i + j * LANES)));
    }
    return max_of_lanes(_mm256_max_ps(most[0], most[1]));
}

// The factor that takes `largest` to `most`.
TIDE_INLINE float gain_for(float most, float largest) { return largest > 1e-30f ? most / largest : 0.0f; }

TIDE_INLINE void transpose(__m256 (&rows)[LANES]) {
    __m256 pairs[LANES], quads[LANES];
    TIDE_UNROLL for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    TIDE_UNROLL for (int i = 0; i < LANES; i += 4) {
        TIDE_UNROLL for (int j = 0; j < 2; ++j) {
            quads[i + 2 * j] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0x44);
            quads[i + 2 * j + 1] = _mm256_shuffle_ps(pairs[i + j], pairs[i + j + 2], 0xEE);
        }
    }
    TIDE_UNROLL for (int i = 0; i < 4; ++i) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

}  // namespace tide::cpu
