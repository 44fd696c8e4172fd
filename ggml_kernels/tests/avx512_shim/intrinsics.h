// Stands in for the AVX-512 intrinsics that our kernels use, so that their wide forms run on AVX2.
#pragma once

#include <immintrin.h>

#include <cmath>

#define __AVX512F__ 1
#define __AVX512VNNI__ 1

#define _mm512_set1_ps(value) (__m512{} + (value))
#define _mm512_load_ps(aligned) (*reinterpret_cast<const __m512 *>(aligned))
#define _mm512_store_ps(aligned, values) (*reinterpret_cast<__m512 *>(aligned) = (values))
#define _mm512_max_ps(a, b) ((a) > (b) ? (a) : (b))
#define _mm512_fmadd_ps(a, b, c) ((a) * (b) + (c))
#define _mm512_cvtps_epi32 tide_rounded

inline __v16si tide_rounded(__m512 values) {
    __v16si whole;
    for (int lane = 0; lane < 16; ++lane) whole[lane] = int(std::lrint(values[lane]));
    return whole;
}
