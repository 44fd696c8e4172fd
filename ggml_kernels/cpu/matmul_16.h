// The matrix product in 16 bits.
//
// Upstream multiplies 32 bytes at a time and then stops to apply a block's scale. Here both sides
// are widened to 16 bits with one scale for 256 values, so the inner loop only multiplies and
// adds. The extra bits more than pay for the wider scale: activations keep 12, against 8.
#pragma once

#include <cmath>

#include "matmul_loop.h"
#include "tile_16.h"

namespace tide::cpu {

class Form16 : public ProductShape {
  public:
    static constexpr int PANEL = 4 * ROWS;

    Form16(const ggml_tensor * op, Arena & arena, int thread, int n_threads)
        : ProductShape(op),
          depth_(ceil_div(weights->ne[0], 2 * LANES) * 2 * LANES),
          tokens_(arena.take<int16_t>(tiles * depth_ * TILE)),
          token_scales_(arena.take<float>(tiles * chunks * TILE)),
          panel_(arena.take_own<int16_t>(chunks * PANEL * CHUNK, thread, n_threads)),
          panel_scales_(arena.take_own<float>(chunks * PANEL, thread, n_threads)) {}

    void prepare(const ggml_compute_params &) {}

    void pack_tokens(int64_t first) {
        const int64_t tile = first / TILE, lane = first % TILE;
        for (int64_t chunk = 0; chunk < chunks; ++chunk) {
            ChunkBuffer buffers[LANES];
            const float * values[LANES];
            for (int t = 0; t < LANES; ++t) values[t] = token_chunk(first + t, chunk, buffers[t]);
            pack_tokens_16(values, length(chunk), TOKEN_MAX, tokens_of(tile, chunk) + 2 * lane,
                           token_scales_ + (tile * chunks + chunk) * TILE + lane);
        }
    }

    void pack_panel(int64_t first) {
        for (int r = 0; r < PANEL; ++r) {
            for (int64_t chunk = 0; chunk < chunks; ++chunk) {
                ChunkBuffer buffer;
                int16_t * out = panel_ + (chunk * PANEL + r) * CHUNK;
                panel_scales_[chunk * PANEL + r] =
                    weights->type == GGML_TYPE_Q8_0
                        ? widen_q8(std::min(first + r, rows - 1), chunk, out)
                        : pack_row_16(weight_chunk(first + r, chunk, buffer), length(chunk), WEIGHT_MAX, out);
            }
        }
    }

    float start(int) const { return 0.0f; }

    template <int VECTORS> void accumulate(int64_t tile, int64_t chunk, int row, float * sums) const {
        const int64_t index = chunk * PANEL + row;
        accumulate_16<VECTORS>(panel_ + index * CHUNK, panel_scales_ + index, tokens_of(tile, chunk),
                               token_scales_ + (tile * chunks + chunk) * TILE, length(chunk), sums);
    }

  private:
    static constexpr int Q8_GAIN = 32;  // the largest block of a chunk is widened to quant * this
    static constexpr int WEIGHT_MAX = 128 * Q8_GAIN, TOKEN_MAX = 2047;
    static_assert(int64_t{CHUNK} * WEIGHT_MAX * TOKEN_MAX <= INT32_MAX, "a chunk's sum must fit");

    int length(int64_t chunk) const { return int(std::min<int64_t>(CHUNK, depth_ - chunk * CHUNK)); }
    int16_t * tokens_of(int64_t tile, int64_t chunk) const { return tokens_ + (tile * depth_ + chunk * CHUNK) * TILE; }

    // Q8_0 need not pass through floats: each block's scale is folded into its values. Returns their scale.
    float widen_q8(int64_t row, int64_t chunk, int16_t * values) const {
        const char * bytes = static_cast<const char *>(weights->data) + row * weights->nb[1];
        const BlockQ8 * blocks = reinterpret_cast<const BlockQ8 *>(bytes) + chunk * CHUNK / BlockQ8::SIZE;
        const int count = length(chunk) / BlockQ8::SIZE;
        float scales[CHUNK / BlockQ8::SIZE], most = 0.0f;
        for (int b = 0; b < count; ++b) {
            scales[b] = _cvtsh_ss(blocks[b].scale);
            most = std::max(most, std::fabs(scales[b]));
        }

        // mulhrs(a, b) is a * b / 2^15, rounded; a is quant * 2^6.
        const float gain = gain_for(Q8_GAIN * 512.0f, most);
        auto * out = reinterpret_cast<__m256i *>(values);
        for (int b = 0; b < count; ++b) {
            const __m256i factor = _mm256_set1_epi16(int16_t(_mm_cvtss_si32(_mm_set_ss(scales[b] * gain))));
            TIDE_UNROLL for (int half = 0; half < 2; ++half) {
                const __m128i quants = _mm_loadu_si128(reinterpret_cast<const __m128i *>(blocks[b].quants) + half);
                out[2 * b + half] = _mm256_mulhrs_epi16(_mm256_slli_epi16(_mm256_cvtepi8_epi16(quants), 6), factor);
            }
        }
        return most / Q8_GAIN;
    }

    int64_t depth_;         // with padding
    int16_t * tokens_;      // [tile][depth / 2][TILE][2], shared
    float * token_scales_;  // [tile][chunk][TILE], shared
    int16_t * panel_;       // [chunk][PANEL][CHUNK], this thread's
    float * panel_scales_;  // [chunk][PANEL], this thread's
};

}  // namespace tide::cpu
