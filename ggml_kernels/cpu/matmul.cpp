// Q8_0 weights times F32 activations, for eight or more tokens.
//
// Upstream multiplies 32 bytes at a time and then stops to apply a block's scale. Here both sides
// are widened to 16 bits with one scale for 256 values, so the inner loop only multiplies and
// adds. The extra bits more than pay for the wider scale: activations keep 12, against 8.
#include "kernels.h"

#ifdef TIDE_CPU_KERNELS

#include <algorithm>
#include <cmath>
#include <cstring>

#include "avx2.h"
#include "matmul_tile.h"

namespace tide::cpu {
namespace {

constexpr int WEIGHT_GAIN = 32;  // the largest block of a chunk is widened to quant * this
constexpr int TOKEN_MAX = 2047;
static_assert(int64_t{CHUNK} * 128 * WEIGHT_GAIN * TOKEN_MAX <= INT32_MAX, "a chunk's sum must fit");

struct Work {
    int64_t depth, chunks, tiles;
    int16_t * tokens;      // [tile][depth / 2][TILE][2], shared
    float * token_scales;  // [tile][chunk][TILE], shared
    int16_t * panel;       // [chunk][PANEL][CHUNK], this thread's
    float * panel_scales;  // [chunk][PANEL], this thread's
    size_t bytes;

    Work(const ggml_tensor * op, void * buffer, int thread, int n_threads)
        : depth(op->src[0]->ne[0]), chunks(ceil_div(depth, CHUNK)), tiles(ceil_div(ggml_nrows(op), TILE)) {
        Arena arena(buffer);
        tokens = arena.take<int16_t>(tiles * depth * TILE);
        token_scales = arena.take<float>(tiles * chunks * TILE);
        for (int i = 0; i < n_threads; ++i) {
            auto * values = arena.take<int16_t>(chunks * PANEL * CHUNK);
            auto * scales = arena.take<float>(chunks * PANEL);
            if (i == thread) panel = values, panel_scales = scales;
        }
        bytes = arena.size();
    }

    int length(int64_t chunk) const { return int(std::min<int64_t>(CHUNK, depth - chunk * CHUNK)); }
};

float max_magnitude(const float * values, int count) {
    __m256 most = _mm256_setzero_ps();
    for (int i = 0; i < count; i += LANES) {
        most = _mm256_max_ps(most, _mm256_andnot_ps(_mm256_set1_ps(-0.0f), _mm256_loadu_ps(values + i)));
    }
    __m128 half = _mm_max_ps(_mm256_castps256_ps128(most), _mm256_extractf128_ps(most, 1));
    half = _mm_max_ps(half, _mm_movehl_ps(half, half));
    return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

// Quantises the eight tokens from `first` into their lanes of a tile. The last token is repeated
// to fill the lanes past the end.
void pack_tokens(const ggml_tensor * input, int64_t first, const Work & work) {
    const float * rows[LANES];
    for (int t = 0; t < LANES; ++t) {
        rows[t] = static_cast<const float *>(input->data) + std::min(first + t, ggml_nrows(input) - 1) * work.depth;
    }
    const int64_t tile = first / TILE, lane = first % TILE;
    for (int64_t chunk = 0; chunk < work.chunks; ++chunk) {
        const int64_t start = chunk * CHUNK;
        float gains[LANES];
        for (int t = 0; t < LANES; ++t) {
            const float most = max_magnitude(rows[t] + start, work.length(chunk));
            gains[t] = most > 1e-30f ? TOKEN_MAX / most : 0.0f;
            work.token_scales[(tile * work.chunks + chunk) * TILE + lane + t] = most / TOKEN_MAX;
        }
        for (int64_t k = start; k < start + work.length(chunk); k += 2 * LANES) {
            __m256 pairs[LANES];
            TIDE_UNROLL for (int t = 0; t < LANES; ++t) {
                const __m256 gain = _mm256_set1_ps(gains[t]);
                const __m256i low = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(rows[t] + k), gain));
                const __m256i high = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(rows[t] + k + LANES), gain));
                pairs[t] = _mm256_castsi256_ps(_mm256_packs_epi32(low, high));
            }
            transpose(pairs);
            constexpr int packs_order[LANES] = {0, 1, 4, 5, 2, 3, 6, 7};
            int16_t * out = work.tokens + (tile * work.depth + k) * TILE + 2 * lane;
            TIDE_UNROLL for (int i = 0; i < LANES; ++i) {
                _mm256_store_ps(reinterpret_cast<float *>(out + packs_order[i] * 2 * TILE), pairs[i]);
            }
        }
    }
}

// Widens the weight rows from `first`, folding each block's scale into its values.
void widen_panel(const ggml_tensor * weights, int64_t first, const Work & work) {
    for (int r = 0; r < PANEL; ++r) {
        const char * row =
            static_cast<const char *>(weights->data) + std::min(first + r, weights->ne[1] - 1) * weights->nb[1];
        for (int64_t chunk = 0; chunk < work.chunks; ++chunk) {
            const BlockQ8 * blocks = reinterpret_cast<const BlockQ8 *>(row) + chunk * CHUNK / BlockQ8::SIZE;
            const int count = work.length(chunk) / BlockQ8::SIZE;
            float scales[CHUNK / BlockQ8::SIZE], most = 0.0f;
            for (int b = 0; b < count; ++b) {
                scales[b] = _cvtsh_ss(blocks[b].scale);
                most = std::max(most, std::fabs(scales[b]));
            }
            work.panel_scales[chunk * PANEL + r] = most / WEIGHT_GAIN;

            // mulhrs(a, b) is a * b / 2^15, rounded; a is quant * 2^6.
            const float gain = most > 0.0f ? WEIGHT_GAIN * 512.0f / most : 0.0f;
            auto * out = reinterpret_cast<__m256i *>(work.panel + (chunk * PANEL + r) * CHUNK);
            for (int b = 0; b < count; ++b) {
                const __m256i factor = _mm256_set1_epi16(int16_t(_mm_cvtss_si32(_mm_set_ss(scales[b] * gain))));
                TIDE_UNROLL for (int half = 0; half < 2; ++half) {
                    const __m128i quants = _mm_loadu_si128(reinterpret_cast<const __m128i *>(blocks[b].quants) + half);
                    out[2 * b + half] = _mm256_mulhrs_epi16(_mm256_slli_epi16(_mm256_cvtepi8_epi16(quants), 6), factor);
                }
            }
        }
    }
}

// Writes sums[row][token] to op[token][row].
void store_tile(const float * sums, ggml_tensor * op, int64_t first_row, int64_t first_token, int n_tokens) {
    const int n_rows = int(std::min<int64_t>(PANEL, op->ne[0] - first_row));
    for (int t0 = 0; t0 < n_tokens; t0 += LANES) {
        for (int r0 = 0; r0 < n_rows; r0 += LANES) {
            __m256 block[LANES];
            TIDE_UNROLL for (int r = 0; r < LANES; ++r) block[r] = _mm256_load_ps(sums + (r0 + r) * TILE + t0);
            transpose(block);
            float * out = static_cast<float *>(op->data) + (first_token + t0) * op->ne[0] + first_row + r0;
            TIDE_UNROLL for (int t = 0; t < LANES; ++t) {
                if (t0 + t < n_tokens) _mm256_storeu_ps(out + t * op->ne[0], block[t]);
            }
        }
    }
}

// Spreads the fetch of the next panel's weights over the work on this one. With few tokens
// there is too little work between panels to hide the wait for memory otherwise.
class Prefetcher {
  public:
    Prefetcher(const ggml_tensor * weights, int64_t first_row, int64_t steps) {
        const int64_t rows = std::clamp<int64_t>(weights->ne[1] - first_row, 0, PANEL);
        next_ = static_cast<const char *>(weights->data) + (rows ? first_row * weights->nb[1] : 0);
        left_ = ceil_div(rows * weights->nb[1], CACHE_LINE);
        per_step_ = ceil_div(left_, steps);
    }

    void step() {
        for (int64_t i = 0; i < per_step_ && left_ > 0; ++i, --left_, next_ += CACHE_LINE)
            _mm_prefetch(next_, _MM_HINT_T1);
    }

  private:
    const char * next_;
    int64_t left_, per_step_;
};

void multiply_tile(ggml_tensor * op, const Work & work, int64_t first_row, int64_t tile, Prefetcher & prefetcher) {
    const int n_tokens = int(std::min<int64_t>(TILE, ggml_nrows(op) - tile * TILE));
    const auto kernel = n_tokens > TILE / 2 ? accumulate<2> : accumulate<1>;
    alignas(CACHE_LINE) float sums[PANEL * TILE] = {};
    for (int64_t chunk = 0; chunk < work.chunks; ++chunk) {
        const int16_t * tokens = work.tokens + (tile * work.depth + chunk * CHUNK) * TILE;
        const float * token_scales = work.token_scales + (tile * work.chunks + chunk) * TILE;
        for (int r = 0; r < PANEL; r += ROWS) {
            prefetcher.step();
            const int64_t row = chunk * PANEL + r;
            kernel(work.panel + row * CHUNK, work.panel_scales + row, tokens, token_scales, work.length(chunk),
                   sums + r * TILE);
        }
    }
    store_tile(sums, op, first_row, tile * TILE, n_tokens);
}

}  // namespace

size_t matmul_work_size(const ggml_tensor * op, int n_threads) {
    const ggml_tensor *weights = op->src[0], *input = op->src[1];
    const bool ours = weights->type == GGML_TYPE_Q8_0 && input->type == GGML_TYPE_F32 && op->type == GGML_TYPE_F32 &&
                      !op->src[2] && ggml_is_matrix(weights) && weights->ne[1] % LANES == 0 &&
                      ggml_nrows(input) >= LANES && ggml_is_contiguous(weights) && ggml_is_contiguous(input) &&
                      ggml_is_contiguous(op);
    return ours ? Work(op, nullptr, 0, n_threads).bytes : 0;
}

void matmul(const ggml_compute_params & params, ggml_tensor * op) {
    const ggml_tensor *weights = op->src[0], *input = op->src[1];
    const Work work(op, params.wdata, params.ith, params.nth);

    const int64_t groups = ceil_div(ggml_nrows(input), TILE / 2) * (TILE / 2 / LANES);
    for (int64_t group = groups * params.ith / params.nth; group < groups * (params.ith + 1) / params.nth; ++group) {
        pack_tokens(input, group * LANES, work);
    }
    if (params.ith == 0) ggml_threadpool_chunk_set(params.threadpool, params.nth);
    ggml_barrier(params.threadpool);

    // A job is one panel times a slice of the tokens; they are sliced only to feed many threads.
    const int64_t panels = ceil_div(weights->ne[1], PANEL);
    const int64_t slices = std::min(ceil_div(4 * params.nth, panels), work.tiles);
    for (int64_t job = params.ith; job < panels * slices;) {
        const int64_t first_row = job / slices * PANEL, slice = job % slices;
        const int64_t begin = work.tiles * slice / slices, end = work.tiles * (slice + 1) / slices;
        job = ggml_threadpool_chunk_add(params.threadpool, 1);
        Prefetcher prefetcher(weights, job / slices * PANEL, (end - begin) * work.chunks * (PANEL / ROWS));
        widen_panel(weights, first_row, work);
        for (int64_t tile = begin; tile < end; ++tile) multiply_tile(op, work, first_row, tile, prefetcher);
    }
}

}  // namespace tide::cpu

#endif
