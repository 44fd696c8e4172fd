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

// Hands out aligned pieces of a work buffer. Over a null buffer it only measures.
class Arena {
  public:
    explicit Arena(void * buffer) : start_(reinterpret_cast<uintptr_t>(buffer)), next_(start_) {}

    template <typename T> T * take(size_t count) {
        const uintptr_t piece = (next_ + CACHE_LINE - 1) & ~(CACHE_LINE - 1);
        next_ = piece + count * sizeof(T);
        return reinterpret_cast<T *>(piece);
    }

    // Includes the slack that aligning a real buffer may cost.
    size_t size() const { return next_ - start_ + CACHE_LINE; }

  private:
    uintptr_t start_, next_;
};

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
