// AVX-512 VNNI's two dot products. They are in assembly because, from the intrinsics, GCC copies each
// sum before it adds to it.
#pragma once

#include "vectors.h"

namespace tide::cpu {

// Adds the products of each lane's two 16-bit values.
TIDE_INLINE void dot_pairs(Wide::Ints & sums, Wide::Ints a, Wide::Ints b) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
}

// Adds the products of each lane's four bytes.
TIDE_INLINE void dot_quads(Wide::Ints & sums, Wide::Ints unsigned_bytes, Wide::Ints signed_bytes) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
}

}  // namespace tide::cpu
