// ggml has these conversions too, but compiles them without AVX2, and they would cost more than the product.
#include "kernels.h"

#ifdef TIDE_CPU_KERNELS

#include <algorithm>
#include <cstring>

#include "chunks.h"
#include "vectors.h"

#define GGML_COMMON_DECL_CPP
#include "ggml-common.h"

namespace tide::cpu {
namespace {

using Bytes = uint8_t __attribute__((vector_size(16)));
constexpr int BYTES = sizeof(Bytes);

TIDE_INLINE Bytes load(const void * bytes) { return Bytes(_mm_loadu_si128(static_cast<const __m128i *>(bytes))); }

// `quants` are signed.
TIDE_INLINE void write(Bytes quants, float scale, float offset, float * out) {
    const __m128i halves[] = {__m128i(quants), _mm_unpackhi_epi64(__m128i(quants), __m128i(quants))};
    TIDE_UNROLL for (int i = 0; i < BYTES / Wide::LANES; ++i) {
        Wide::store(out + i * Wide::LANES, Wide::fma(Wide::of_bytes(halves[i]), Wide::all(scale), Wide::all(offset)));
    }
}

// Byte i is 16 if bit i is set.
TIDE_INLINE Bytes fifth_bits(const uint8_t * two_bytes) {
    uint16_t bits;
    std::memcpy(&bits, two_bytes, sizeof bits);
    const __m128i spread = _mm_shuffle_epi8(_mm_set1_epi16(bits), _mm_set_epi64x(0x0101010101010101, 0));
    const Bytes bit = Bytes(_mm_set1_epi64x(0x8040201008040201));
    return Bytes((Bytes(spread) & bit) == bit) & 16;
}

TIDE_INLINE void convert(const block_q8_0 & block, float * out) {
    TIDE_UNROLL for (int i = 0; i < QK8_0; i += BYTES) write(load(block.qs + i), _cvtsh_ss(block.d), 0, out + i);
}

TIDE_INLINE void convert(const block_q4_0 & block, float * out) {
    write((load(block.qs) & 15) - 8, _cvtsh_ss(block.d), 0, out);
    write((load(block.qs) >> 4) - 8, _cvtsh_ss(block.d), 0, out + BYTES);
}

TIDE_INLINE void convert(const block_q5_0 & block, float * out) {
    write(((load(block.qs) & 15) | fifth_bits(block.qh)) - 16, _cvtsh_ss(block.d), 0, out);
    write(((load(block.qs) >> 4) | fifth_bits(block.qh + 2)) - 16, _cvtsh_ss(block.d), 0, out + BYTES);
}

// Q4_K and Q5_K have eight groups of 32 values. Each has a scale and a minimum of 6 bits, whose top two
// bits, for the last four groups, are kept above those of the first four.
template <typename Block> TIDE_INLINE void convert_groups(const Block & block, const uint8_t * high, float * out) {
    ggml_half units[2];  // of the scales and the minimums
    std::memcpy(units, &block, sizeof units);
    TIDE_UNROLL for (int group = 0; group < 8; ++group) {
        const auto six_bits = [&](int which) {
            const uint8_t first = block.scales[4 * which + group % 4];
            return group < 4 ? first & 63 : (first >> 6 << 4) | (block.scales[4 + group] >> 4 * which & 15);
        };
        const float scale = _cvtsh_ss(units[0]) * six_bits(0), offset = -_cvtsh_ss(units[1]) * six_bits(1);
        TIDE_UNROLL for (int i = 0; i < 32; i += BYTES) {
            Bytes quants = load(block.qs + group / 2 * 32 + i) >> group % 2 * 4 & 15;
            if (high) quants |= (load(high + i) >> group & 1) << 4;
            write(quants, scale, offset, out + 32 * group + i);
        }
    }
}

TIDE_INLINE void convert(const block_q4_K & block, float * out) { convert_groups(block, nullptr, out); }
TIDE_INLINE void convert(const block_q5_K & block, float * out) { convert_groups(block, block.qh, out); }

// In each half of 128 values, the low four bits fill 64 bytes twice, and the high two fill 32 bytes four times.
TIDE_INLINE void convert(const block_q6_K & block, float * out) {
    TIDE_UNROLL for (int i = 0; i < QK_K; i += BYTES) {
        const int half = i / 128, place = i % 128;
        const Bytes low = load(block.ql + 64 * half + place % 64) >> place / 64 * 4 & 15;
        const Bytes high = load(block.qh + 32 * half + place % 32) >> place / 32 * 2 & 3;
        write((low | high << 4) - 32, _cvtsh_ss(block.d) * block.scales[i / BYTES], 0, out + i);
    }
}

using Reader = void (*)(const char * row, int64_t first, int count, float * out);

template <typename Block, int SIZE> void read_blocks(const char * row, int64_t first, int count, float * out) {
    const Block * block = reinterpret_cast<const Block *>(row) + first / SIZE;
    for (int i = 0; i < count; i += SIZE) convert(*block++, out + i);
}

void read_halves(const char * row, int64_t first, int count, float * out) {
    const ggml_half * halves = reinterpret_cast<const ggml_half *>(row) + first;
    int i = 0;
    for (; i + LANES <= count; i += LANES) _mm256_store_ps(out + i, _mm256_cvtph_ps(__m128i(load(halves + i))));
    for (; i < count; ++i) out[i] = _cvtsh_ss(halves[i]);
}

void read_floats(const char * row, int64_t first, int count, float * out) {
    std::copy_n(reinterpret_cast<const float *>(row) + first, count, out);
}

Reader reader_of(ggml_type type) {
    switch (type) {
        case GGML_TYPE_F32: return read_floats;
        case GGML_TYPE_F16: return read_halves;
        case GGML_TYPE_Q8_0: return read_blocks<block_q8_0, QK8_0>;
        case GGML_TYPE_Q4_0: return read_blocks<block_q4_0, QK4_0>;
        case GGML_TYPE_Q5_0: return read_blocks<block_q5_0, QK5_0>;
        case GGML_TYPE_Q4_K: return read_blocks<block_q4_K, QK_K>;
        case GGML_TYPE_Q5_K: return read_blocks<block_q5_K, QK_K>;
        case GGML_TYPE_Q6_K: return read_blocks<block_q6_K, QK_K>;
        default: return nullptr;
    }
}

}  // namespace

bool is_readable(ggml_type type) { return reader_of(type) != nullptr; }

const float * read_chunk(const ggml_tensor * tensor, int64_t row, int64_t chunk, ChunkBuffer & buffer) {
    const char * bytes = static_cast<const char *>(tensor->data) + row * tensor->nb[1];
    const int count = int(std::min<int64_t>(CHUNK, tensor->ne[0] - chunk * CHUNK));
    if (tensor->type == GGML_TYPE_F32 && count == CHUNK) return reinterpret_cast<const float *>(bytes) + chunk * CHUNK;
    reader_of(tensor->type)(bytes, chunk * CHUNK, count, buffer.values);
    std::fill(buffer.values + count, buffer.values + CHUNK, 0.0f);
    return buffer.values;
}

}  // namespace tide::cpu

#endif
