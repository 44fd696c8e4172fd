// The loop around a matrix product's inner loop, which the forms in 16 and in 8 bits share.
//
// All tokens are packed once. Each thread then packs a panel of weights at a time, straight from the
// model's file, so the kernels keep no copy of the weights. A `Form` has these members:
//   PANEL                                the weight rows that are packed at a time
//   Form(op, arena, thread, n_threads)   takes its buffers
//   prepare(params)                      runs on all threads before any token is packed
//   pack_tokens(first)                   packs eight tokens; past the end, it repeats the last
//   pack_panel(first)                    the same for weight rows, into this thread's buffer
//   start(row)                           the value that the sums of a row of the panel start from
//   accumulate<VECTORS>(tile, chunk, row, sums)
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels.h"
#include "tile.h"

namespace tide::cpu {

struct ProductShape {
    const ggml_tensor *weights, *input;
    int64_t rows, tokens, chunks, tiles;

    explicit ProductShape(const ggml_tensor * op)
        : weights(op->src[0]),
          input(op->src[1]),
          rows(weights->ne[1]),
          tokens(ggml_nrows(input)),
          chunks(ceil_div(weights->ne[0], CHUNK)),
          tiles(ceil_div(tokens, TILE)) {}

    const float * token_chunk(int64_t token, int64_t chunk, ChunkBuffer & buffer) const {
        return read_chunk(input, std::min(token, tokens - 1), chunk, buffer);
    }

    const float * weight_chunk(int64_t row, int64_t chunk, ChunkBuffer & buffer) const {
        return read_chunk(weights, std::min(row, rows - 1), chunk, buffer);
    }
};

// Spreads the fetch of the next panel's weights over the work on this one. With few tokens
// there is too little work between panels to hide the wait for memory otherwise.
class Prefetcher {
  public:
    Prefetcher(const ggml_tensor * weights, int64_t first_row, int panel, int64_t steps) {
        const int64_t rows = std::clamp<int64_t>(weights->ne[1] - first_row, 0, panel);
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

// Writes sums[row][token] to the result's [token][row].
inline void store_tile(const float * sums, const Epilogue & epilogue, int64_t first_row, int n_rows,
                       int64_t first_token, int n_tokens) {
    const int64_t width = epilogue.result->ne[0];
    const float least = epilogue.has_relu ? 0.0f : -INFINITY;  // a NaN passes it
    for (int t0 = 0; t0 < n_tokens; t0 += LANES) {
        for (int r0 = 0; r0 < n_rows; r0 += LANES) {
            __m256 block[LANES];
            TIDE_UNROLL for (int r = 0; r < LANES; ++r) block[r] = _mm256_load_ps(sums + (r0 + r) * TILE + t0);
            transpose(block);
            TIDE_UNROLL for (int t = 0; t < LANES; ++t) {
                if (t0 + t >= n_tokens) break;
                const int64_t at = (first_token + t0 + t) * width + first_row + r0;
                float * out = static_cast<float *>(epilogue.result->data) + at;
                if (r0 + LANES <= n_rows) {
                    const __m256 sum =
                        epilogue.residual ? block[t] + _mm256_loadu_ps(epilogue.residual + at) : block[t];
                    _mm256_storeu_ps(out, _mm256_max_ps(_mm256_set1_ps(least), sum));
                    continue;
                }
                for (int r = 0; r0 + r < n_rows; ++r) {
                    const float sum =
                        sums[(r0 + r) * TILE + t0 + t] + (epilogue.residual ? epilogue.residual[at + r] : 0.0f);
                    out[r] = sum < least ? least : sum;
                }
            }
        }
    }
}

// A tile's tokens lie too far apart in the result for the hardware to fetch them ahead.
TIDE_INLINE void prefetch_result(const Epilogue & epilogue, int64_t at, int count) {
    for (int64_t i = at; i < at + count; i += CACHE_LINE / sizeof(float)) {
        _mm_prefetch(static_cast<const float *>(epilogue.result->data) + i, _MM_HINT_T1);
        if (epilogue.residual) _mm_prefetch(epilogue.residual + i, _MM_HINT_T1);
    }
}

template <typename Form>
void multiply_tile(const Form & form, const Epilogue & epilogue, const float * starts, int64_t first_row, int64_t tile,
                   Prefetcher & prefetcher) {
    const int n_rows = int(std::min<int64_t>(Form::PANEL, form.rows - first_row));
    const int n_tokens = int(std::min<int64_t>(TILE, form.tokens - tile * TILE));
    alignas(CACHE_LINE) float sums[Form::PANEL * TILE];
    TIDE_UNROLL for (int r = 0; r < Form::PANEL; ++r) {
        TIDE_UNROLL for (int t = 0; t < TILE; t += Half::LANES) Half::store(sums + r * TILE + t, Half::all(starts[r]));
    }
    for (int64_t chunk = 0; chunk < form.chunks; ++chunk) {
        for (int r = 0; r < n_rows; r += ROWS) {
            prefetcher.step();
            if (chunk == form.chunks - 1) {
                const Share tokens(n_tokens, r / ROWS, ceil_div(n_rows, ROWS));
                for (int64_t t = tokens.begin; t < tokens.end; ++t)
                    prefetch_result(epilogue, (tile * TILE + t) * form.rows + first_row, n_rows);
            }
            n_tokens > TILE / 2 ? form.template accumulate<2>(tile, chunk, r, sums + r * TILE)
                                : form.template accumulate<1>(tile, chunk, r, sums + r * TILE);
        }
    }
    for (int i = 0; epilogue.has_gelu && i < n_rows * TILE; i += Half::LANES)
        Half::store(sums + i, gelu<Half>(Half::load(sums + i)));
    store_tile(sums, epilogue, first_row, n_rows, tile * TILE, n_tokens);
}

template <typename Form> size_t work_size_of(const ggml_tensor * op, int n_threads) {
    Arena arena(nullptr);
    Form(op, arena, 0, n_threads);
    return arena.size();
}

// The result may lie where the input does: no thread writes before all have packed.
template <typename Form>
void multiply(const ggml_compute_params & params, const ggml_tensor * op, const Epilogue & epilogue) {
    Arena arena(params.wdata);
    Form form(op, arena, params.ith, params.nth);
    form.prepare(params);
    const Share groups(ceil_div(form.tokens, TILE / 2) * (TILE / 2 / LANES), params.ith, params.nth);
    for (int64_t group = groups.begin; group < groups.end; ++group) form.pack_tokens(group * LANES);
    if (params.ith == 0) ggml_threadpool_chunk_set(params.threadpool, params.nth);
    ggml_barrier(params.threadpool);

    // A job is one panel times a slice of the tokens; they are sliced only to feed many threads.
    constexpr int PANEL = Form::PANEL;
    const int64_t panels = ceil_div(form.rows, PANEL);
    const int64_t slices = std::min(ceil_div(4 * params.nth, panels), form.tiles);
    for (int64_t job = params.ith; job < panels * slices;) {
        const int64_t first_row = job / slices * PANEL;
        const Share tiles(form.tiles, job % slices, slices);
        job = ggml_threadpool_chunk_add(params.threadpool, 1);
        Prefetcher prefetcher(form.weights, job / slices * PANEL, PANEL,
                              (tiles.end - tiles.begin) * form.chunks * (PANEL / ROWS));
        form.pack_panel(first_row);
        float starts[PANEL];
        for (int r = 0; r < PANEL; ++r)
            starts[r] = form.start(r) + (epilogue.bias ? epilogue.bias[std::min(first_row + r, form.rows - 1)] : 0.0f);
        for (int64_t tile = tiles.begin; tile < tiles.end; ++tile)
            multiply_tile(form, epilogue, starts, first_row, tile, prefetcher);
    }
}

}  // namespace tide::cpu
