// Stands in for cpu/vnni.h, with what Intel's manual says that its instructions do.
#pragma once

#include "vectors.h"

namespace tide::cpu {

inline void dot_pairs(Wide::Ints & sums, Wide::Ints a, Wide::Ints b) {
    for (int shift : {0, 16}) sums += (a << shift >> 16) * (b << shift >> 16);
}

inline void dot_quads(Wide::Ints & sums, Wide::Ints unsigned_bytes, Wide::Ints signed_bytes) {
    for (int shift : {0, 8, 16, 24}) sums += (unsigned_bytes >> shift & 255) * (signed_bytes << (24 - shift) >> 24);
}

}  // namespace tide::cpu
