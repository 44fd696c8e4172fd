// Reads the rows of weights and activations as floats, a chunk at a time.
#pragma once

#include "avx2.h"
#include "ggml.h"

namespace tide::cpu {

constexpr int CHUNK = 256;  // values that share a scale

bool is_readable(ggml_type type);

struct ChunkBuffer {
    alignas(CACHE_LINE) float values[CHUNK];
};

// Returns CHUNK values, with zeros past the row's end. They lie in `buffer`, or in the tensor itself.
// Precondition: the tensor is contiguous, and its type is readable.
const float * read_chunk(const ggml_tensor * tensor, int64_t row, int64_t chunk, ChunkBuffer & buffer);

}  // namespace tide::cpu
