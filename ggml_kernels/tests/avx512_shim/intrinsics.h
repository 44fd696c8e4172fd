// Stands in for the AVX-512 intrinsics that our kernels use, so that their wide forms run on AVX2.
#pragma once

#include <immintrin.h>

#include <algorithm>
#include <cmath>

#define __AVX512F__ 1
#define __AVX512VNNI__ 1

#define _mm512_set1_ps(value) (__m512{} + (value))
#define _mm512_load_ps(aligned) (*reinterpret_cast<const __m512 *>(aligned))
#define _mm512_store_ps(aligned, values) (*reinterpret_cast<__m512 *>(aligned) = (values))
#define _mm512_max_ps(a, b) ((a) > (b) ? (a) : (b))
#define _mm512_fmadd_ps(a, b, c) ((a) * (b) + (c))
#define _mm512_abs_ps(a) ((a) < 0 ? -(a) : (a))
#define _mm512_loadu_ps(values) tide_each<__m512>([&](int i) { return (values)[i]; })
#define _mm512_sqrt_ps(a) tide_each<__m512>([&](int i) { return std::sqrt((a)[i]); })
#define _mm512_cvtps_epi32(a) tide_each<__v16si>([&](int i) { return int(std::lrint((a)[i])); })
#define _mm512_cvtepi32_ps(a) __builtin_convertvector(__v16si(a), __m512)
#define _mm512_cvtepi8_epi32(a) __builtin_convertvector(__v16qs(a), __v16si)
#define _mm512_cvtepi32_epi8(a) __m128i(__builtin_convertvector(__v16si(a), __v16qs))
#define _mm512_reduce_add_ps(a) tide_reduced(a, [](float x, float y) { return x + y; })
#define _mm512_reduce_max_ps(a) tide_reduced(a, [](float x, float y) { return std::max(x, y); })

// The compiler's own are macros in some builds.
#undef _mm512_permute_ps
#undef _mm512_shuffle_f32x4
#define _mm512_permute_ps(a, order) \
    tide_each<__m512>([&](int i) { return (a)[i / 4 * 4 + ((order) >> i % 4 * 2 & 3)]; })
#define _mm512_shuffle_f32x4(a, b, order) \
    tide_each<__m512>([&](int i) { return (i < 8 ? (a) : (b))[((order) >> i / 4 * 2 & 3) * 4 + i % 4]; })

template <typename Vector, typename Lane> Vector tide_each(const Lane & lane) {
    Vector values;
    for (int i = 0; i < 16; ++i) values[i] = lane(i);
    return values;
}

template <typename Join> float tide_reduced(__m512 values, const Join & join) {
    float result = values[0];
    for (int i = 1; i < 16; ++i) result = join(result, values[i]);
    return result;
}
