// Vectors of floats, for code that is written once for AVX2's width and AVX-512's.
#pragma once

#include <initializer_list>

#include "avx2.h"

namespace tide::cpu {

constexpr float LOG2_E = 1.44269504f;

struct Narrow {
    static constexpr int LANES = 8;
    using Floats = __m256;
    using Bits = uint32_t __attribute__((vector_size(32)));
    using Ints = int32_t __attribute__((vector_size(32), may_alias));

    static TIDE_INLINE Floats all(float value) { return _mm256_set1_ps(value); }
    static TIDE_INLINE Floats load(const float * aligned) { return _mm256_load_ps(aligned); }
    static TIDE_INLINE Floats load_unaligned(const float * values) { return _mm256_loadu_ps(values); }
    static TIDE_INLINE void store(float * aligned, Floats values) { _mm256_store_ps(aligned, values); }
    static TIDE_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
    static TIDE_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
    static TIDE_INLINE Ints round(Floats a) { return Ints(_mm256_cvtps_epi32(a)); }
    static TIDE_INLINE Floats root(Floats a) { return _mm256_sqrt_ps(a); }
    static TIDE_INLINE float sum(Floats a) { return sum_of_lanes(a); }
    // Of the first LANES signed bytes.
    static TIDE_INLINE Floats of_bytes(__m128i a) { return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(a)); }
};

#ifdef __AVX512F__
struct Wide {
    static constexpr int LANES = 16;
    using Floats = __m512;
    using Bits = uint32_t __attribute__((vector_size(64)));
    using Ints = int32_t __attribute__((vector_size(64), may_alias));

    static TIDE_INLINE Floats all(float value) { return _mm512_set1_ps(value); }
    static TIDE_INLINE Floats load(const float * aligned) { return _mm512_load_ps(aligned); }
    static TIDE_INLINE Floats load_unaligned(const float * values) { return _mm512_loadu_ps(values); }
    static TIDE_INLINE void store(float * aligned, Floats values) { _mm512_store_ps(aligned, values); }
    static TIDE_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
    static TIDE_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
    static TIDE_INLINE Ints round(Floats a) { return Ints(_mm512_cvtps_epi32(a)); }
    static TIDE_INLINE Floats root(Floats a) { return _mm512_sqrt_ps(a); }
    static TIDE_INLINE float sum(Floats a) { return _mm512_reduce_add_ps(a); }
    static TIDE_INLINE Floats of_bytes(__m128i a) { return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(a)); }
};
#else
using Wide = Narrow;
#endif

constexpr float ROUNDER = 0x1.8p23f;  // adding it leaves the nearest whole number in the low bits

// 2^x for x <= 0, to 3e-6; exactly 0 below -80.
template <typename V> TIDE_INLINE typename V::Floats exp2_negative(typename V::Floats x) {
    using Floats = typename V::Floats;
    using Bits = typename V::Bits;
    const Floats rounded = x + ROUNDER, part = x - (rounded - ROUNDER);
    Floats power = V::all(1.3333558e-3f);
    for (float term : {9.6181291e-3f, 5.5504109e-2f, 2.4022651e-1f, 6.9314718e-1f, 1.0f}) {
        power = V::fma(power, part, V::all(term));
    }
    return Floats((Bits(power) + (Bits(rounded) << 23)) & Bits(x > V::all(-80.0f)));
}

// MOST * 2^x for x <= 0, to 1e-4, rounded to a whole number.
template <typename V, int MOST> TIDE_INLINE typename V::Ints whole_exp2(typename V::Floats x) {
    using Floats = typename V::Floats;
    using Bits = typename V::Bits;
    x = V::max(x, V::all(-30.0f));
    const Floats rounded = x + ROUNDER, part = x - (rounded - ROUNDER);
    Floats power = V::all(0.05517167f * MOST);
    for (float term : {0.24261112f, 0.69326099f, 0.99992807f}) power = V::fma(power, part, V::all(term * MOST));
    return V::round(Floats(Bits(power) + (Bits(rounded) << 23)));
}

// GELU in its tanh form, which is x times the logistic function of 2u.
template <typename V> TIDE_INLINE typename V::Floats gelu(typename V::Floats x) {
    constexpr float LINEAR = 2 * 0.79788456f * LOG2_E, CUBIC = 0.044715f * LINEAR;
    const auto exponent = x * V::fma(x * x, V::all(CUBIC), V::all(LINEAR));
    const auto small = exp2_negative<V>(-V::max(exponent, -exponent));
    return (x < 0.0f ? x * small : x) / (1.0f + small);
}

}  // namespace tide::cpu
