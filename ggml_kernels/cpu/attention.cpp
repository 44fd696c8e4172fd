// Flash attention with the queries in the vector lanes.
//
// All the query heads that share a key head go into one set of lanes, so each key and value is read
// and widened once for all of them, whether there is one token or a thousand. The softmax then needs
// no sum across lanes, and neither K nor V is transposed. Cells that the mask hides are never read.
#include "kernels.h"

#ifdef TIDE_CPU_KERNELS

#include <algorithm>
#include <cmath>
#include <cstring>

#include "avx2.h"
#include "vectors.h"

namespace tide::cpu {
namespace {

constexpr int TILE = 2 * Wide::LANES;  // queries in a register tile
constexpr int BLOCK = 128 / TILE;      // tiles that share one pass over the keys, at most
constexpr int KEYS = 48;               // keys widened at a time
constexpr int MIN_SLICE = 256;         // keys are split among threads in runs of at least this many
constexpr uint16_t F16_MINUS_INFINITY = 0xFC00;

// How one operation is cut into jobs (key head, block of queries, slice of keys), and its buffers.
struct Work {
    const ggml_tensor *q, *k, *v, *mask;
    int64_t depth, group, queries, tiles, blocks, slices;
    float * partials;      // [key head][tile][slice] of Partial, shared
    float * q_tiles;       // [BLOCK][depth][TILE]; this and the rest are this thread's
    float *keys, *values;  // [KEYS][depth]
    int32_t * visible;     // columns that some query of the block may see
    uint16_t *biased, *shown;
    size_t bytes;

    Work(const ggml_tensor * op, void * buffer, int thread, int n_threads)
        : q(op->src[0]),
          k(op->src[1]),
          v(op->src[2]),
          mask(op->src[3]),
          depth(q->ne[0]),
          group(q->ne[2] / k->ne[2]),
          queries(q->ne[1] * group),
          tiles(ceil_div(queries, TILE)),
          blocks(ceil_div(tiles, BLOCK)),
          slices(std::min(ceil_div(4 * n_threads, k->ne[2] * blocks), ceil_div(k->ne[1], MIN_SLICE))) {
        Arena arena(buffer);
        partials = arena.take<float>(k->ne[2] * tiles * slices * (depth + 2) * TILE);
        for (int i = 0; i < n_threads; ++i) {
            auto * floats = arena.take<float>((BLOCK * TILE + 2 * KEYS) * depth);
            auto * columns = arena.take<int32_t>(k->ne[1]);
            auto * bits = arena.take<uint16_t>(2 * k->ne[1]);
            if (i != thread || !buffer) continue;
            q_tiles = floats, keys = q_tiles + BLOCK * TILE * depth, values = keys + KEYS * depth;
            visible = columns, biased = bits, shown = bits + k->ne[1];
        }
        bytes = arena.size();
    }

    // Lanes past the last query repeat it.
    int64_t query(int64_t tile, int lane) const { return std::min(tile * TILE + lane, queries - 1); }

    // One token's queries fit in a narrow vector, which some processors run faster.
    int lanes(int64_t tile) const {
        const int64_t left = queries - tile * TILE;
        return left <= Narrow::LANES ? Narrow::LANES : left <= Wide::LANES ? Wide::LANES : TILE;
    }

    const uint16_t * mask_row(int64_t token) const {
        return reinterpret_cast<const uint16_t *>(static_cast<const char *>(mask->data) + token * mask->nb[1]);
    }
};

// The running softmax of one tile of queries over one slice of keys.
struct Partial {
    float *peak, *mass, *out;  // [TILE], [TILE], [depth][TILE]

    Partial(const Work & work, int64_t head, int64_t tile, int64_t slice)
        : peak(work.partials + ((head * work.tiles + tile) * work.slices + slice) * (work.depth + 2) * TILE),
          mass(peak + TILE),
          out(mass + TILE) {}
};

// c[r][lane] = c[r][lane] * keep[lane] + sum over i of a[r * row_step + i * step] * b[i][lane].
// With no `keep`, c is overwritten.
template <typename V, int ROWS, int VECTORS>
TIDE_INLINE void product(const float * a, int64_t row_step, int64_t step, const float * b, int64_t count,
                         const float * keep, float * c) {
    typename V::Floats sum[ROWS][VECTORS];
    TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) {
            const int lane = v * V::LANES;
            sum[r][v] = keep ? V::load(c + r * TILE + lane) * V::load(keep + lane) : V::all(0.0f);
        }
    }
    _Pragma("GCC unroll 2") for (int64_t i = 0; i < count; ++i, a += step, b += TILE) {
        TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
            const auto factor = V::all(a[r * row_step]);
            TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) sum[r][v] =
                V::fma(factor, V::load(b + v * V::LANES), sum[r][v]);
        }
    }
    TIDE_UNROLL for (int r = 0; r < ROWS; ++r) {
        TIDE_UNROLL for (int v = 0; v < VECTORS; ++v) V::store(c + r * TILE + v * V::LANES, sum[r][v]);
    }
}

const char * row_of(const ggml_tensor * cache, int64_t head, int64_t column) {
    return static_cast<const char *>(cache->data) + head * cache->nb[2] + column * cache->nb[1];
}

void widen(const ggml_tensor * cache, const char * row, float * out) {
    if (cache->type == GGML_TYPE_F16) {
        for (int64_t i = 0; i < cache->ne[0]; i += LANES) {
            _mm256_store_ps(out + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i *>(row + 2 * i))));
        }
        return;
    }
    for (int64_t i = 0; i < cache->ne[0]; i += LANES) {
        const BlockQ8 & block = reinterpret_cast<const BlockQ8 *>(row)[i / BlockQ8::SIZE];
        const __m128i quants = _mm_loadl_epi64(reinterpret_cast<const __m128i *>(block.quants + i % BlockQ8::SIZE));
        _mm256_store_ps(out + i, _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(quants)),
                                               _mm256_set1_ps(_cvtsh_ss(block.scale))));
    }
}

// Widens `count` rows and fetches the `ahead` after them, which lie too far apart for the hardware to guess.
void widen_rows(const ggml_tensor * cache, int64_t head, const int32_t * columns, int count, int ahead, float * out) {
    const size_t row_bytes = ggml_row_size(cache->type, cache->ne[0]);
    for (int i = 0; i < count; ++i) {
        for (size_t byte = 0; i < ahead && byte < row_bytes; byte += CACHE_LINE) {
            _mm_prefetch(row_of(cache, head, columns[count + i]) + byte, _MM_HINT_T1);
        }
        widen(cache, row_of(cache, head, columns[i]), out + i * cache->ne[0]);
    }
}

// Lists the columns in [begin, end) that any of the tokens may see; marks those that need the mask added.
int64_t find_visible(const Work & work, int64_t first_token, int64_t last_token, int64_t begin, int64_t end) {
    uint16_t * __restrict biased = work.biased;
    uint16_t * __restrict shown = work.shown;
    std::fill(biased + begin, biased + end, 0);
    std::fill(shown + begin, shown + end, work.mask ? 0 : 1);
    for (int64_t token = first_token; work.mask && token <= last_token; ++token) {
        const uint16_t * __restrict row = work.mask_row(token);
        for (int64_t column = begin; column < end; ++column) {
            biased[column] |= row[column];
            shown[column] |= row[column] ^ F16_MINUS_INFINITY;
        }
    }
    int64_t count = 0;
    for (int64_t column = begin; column < end; ++column) {
        if (shown[column]) work.visible[count++] = int32_t(column);
    }
    return count;
}

void load_queries(const Work & work, int64_t head, int64_t tile, float scale, float * out) {
    for (int first = 0; first < work.lanes(tile); first += LANES) {
        const float * rows[LANES];
        for (int lane = 0; lane < LANES; ++lane) {
            const int64_t query = work.query(tile, first + lane);
            rows[lane] = reinterpret_cast<const float *>(
                row_of(work.q, head * work.group + query % work.group, query / work.group));
        }
        for (int64_t d = 0; d < work.depth; d += LANES) {
            __m256 block[LANES];
            TIDE_UNROLL for (int i = 0; i < LANES; ++i) block[i] =
                _mm256_mul_ps(_mm256_loadu_ps(rows[i] + d), _mm256_set1_ps(scale));
            transpose(block);
            TIDE_UNROLL for (int i = 0; i < LANES; ++i) _mm256_store_ps(out + (d + i) * TILE + first, block[i]);
        }
    }
}

void add_mask(const Work & work, int64_t tile, int n_lanes, const int32_t * columns, int count, float * scores) {
    if (std::none_of(columns, columns + count, [&](int32_t column) { return work.biased[column]; })) return;
    for (int lane = 0; lane < n_lanes; ++lane) {
        const uint16_t * row = work.mask_row(work.query(tile, lane) / work.group);
        for (int i = 0; i < count; ++i) {
            if (row[columns[i]]) scores[i * TILE + lane] += LOG2_E * _cvtsh_ss(row[columns[i]]);
        }
    }
}

// Folds the widened keys and values into one tile's running softmax.
template <typename V, int VECTORS>
void attend(const Work & work, int64_t tile, const float * queries, const int32_t * columns, int count,
            const Partial & partial) {
    constexpr int ROWS = VECTORS == 2 ? 6 : 8;
    static_assert(KEYS % ROWS == 0);
    const int64_t depth = work.depth;
    alignas(CACHE_LINE) float scores[KEYS * TILE], keep[TILE];

    for (int key = 0; key < count; key += ROWS) {
        product<V, ROWS, VECTORS>(work.keys + key * depth, depth, 1, queries, depth, nullptr, scores + key * TILE);
    }
    add_mask(work, tile, VECTORS * V::LANES, columns, count, scores);

    TIDE_UNROLL for (int lane = 0; lane < VECTORS * V::LANES; lane += V::LANES) {
        const auto before = V::load(partial.peak + lane);
        auto peak = before, mass = V::all(0.0f);
        for (int key = 0; key < count; ++key) peak = V::max(peak, V::load(scores + key * TILE + lane));
        for (int key = 0; key < count; ++key) {
            float * score = scores + key * TILE + lane;
            const auto weight = exp2_negative<V>(V::load(score) - peak);
            V::store(score, weight);
            mass += weight;
        }
        const auto fade = exp2_negative<V>(before - peak);
        V::store(keep + lane, fade);
        V::store(partial.peak + lane, peak);
        V::store(partial.mass + lane, V::fma(V::load(partial.mass + lane), fade, mass));
    }

    // The depth is a multiple of 8, so what tiles of 6 leave is finished by tiles of 4.
    const int64_t bulk = VECTORS == 2 ? (depth - depth % 3 * 4) : depth;
    for (int64_t d = 0; d < bulk; d += ROWS)
        product<V, ROWS, VECTORS>(work.values + d, 1, depth, scores, count, keep, partial.out + d * TILE);
    for (int64_t d = bulk; d < depth; d += 4)
        product<V, 4, VECTORS>(work.values + d, 1, depth, scores, count, keep, partial.out + d * TILE);
}

void run_job(const Work & work, int64_t job, float scale) {
    const int64_t heads = work.k->ne[2], head = job % heads, slice = job / heads % work.slices,
                  block = job / heads / work.slices;
    const int64_t begin = work.tiles * block / work.blocks, end = work.tiles * (block + 1) / work.blocks;
    const int64_t visible =
        find_visible(work, work.query(begin, 0) / work.group, work.query(end - 1, TILE - 1) / work.group,
                     work.k->ne[1] * slice / work.slices, work.k->ne[1] * (slice + 1) / work.slices);
    const auto queries = [&](int64_t tile) { return work.q_tiles + (tile - begin) * work.depth * TILE; };

    for (int64_t tile = begin; tile < end; ++tile) {
        load_queries(work, head, tile, scale * LOG2_E, queries(tile));
        const Partial partial(work, head, tile, slice);
        std::fill_n(partial.peak, TILE, NO_SCORE);
        std::fill_n(partial.mass, (work.depth + 1) * TILE, 0.0f);
    }
    for (int64_t first = 0; first < visible; first += KEYS) {
        const int count = int(std::min<int64_t>(KEYS, visible - first));
        const int ahead = int(std::min<int64_t>(KEYS, visible - first - count));
        widen_rows(work.k, head, work.visible + first, count, ahead, work.keys);
        widen_rows(work.v, head, work.visible + first, count, ahead, work.values);
        std::fill(work.keys + count * work.depth, work.keys + KEYS * work.depth, 0.0f);
        for (int64_t tile = begin; tile < end; ++tile) {
            const int lanes = work.lanes(tile);
            const auto kernel = lanes == TILE          ? attend<Wide, 2>
                                : lanes == Wide::LANES ? attend<Wide, 1>
                                                       : attend<Narrow, 1>;
            kernel(work, tile, queries(tile), work.visible + first, count, Partial(work, head, tile, slice));
        }
    }
}

// Replaces each slice's peak, in eight lanes of a tile, with the factor of its part in the output.
void weigh_slices(const Work & work, int64_t head, int64_t tile, int first) {
    using V = Narrow;
    const auto peak_of = [&](int64_t slice) { return Partial(work, head, tile, slice).peak + first; };
    auto peak = V::all(NO_SCORE), mass = V::all(0.0f);
    for (int64_t slice = 0; slice < work.slices; ++slice) peak = V::max(peak, V::load(peak_of(slice)));
    for (int64_t slice = 0; slice < work.slices; ++slice) {
        const auto share = exp2_negative<V>(V::load(peak_of(slice)) - peak);
        V::store(peak_of(slice), share);
        mass = V::fma(V::load(Partial(work, head, tile, slice).mass + first), share, mass);
    }
    const auto inverse = mass != 0.0f ? 1.0f / mass : V::all(0.0f);
    for (int64_t slice = 0; slice < work.slices; ++slice) V::store(peak_of(slice), V::load(peak_of(slice)) * inverse);
}

// Sums the weighed slices of eight lanes of a tile into their outputs.
void write_outputs(const Work & work, int64_t head, int64_t tile, int first, ggml_tensor * op) {
    float * rows[LANES];
    for (int lane = 0; lane < LANES; ++lane) {
        const int64_t query = work.query(tile, first + lane);
        rows[lane] = static_cast<float *>(op->data) +
                     (query / work.group * op->ne[1] + head * work.group + query % work.group) * work.depth;
    }
    for (int64_t d = 0; d < work.depth; d += LANES) {
        __m256 block[LANES] = {};
        for (int64_t slice = 0; slice < work.slices; ++slice) {
            const Partial partial(work, head, tile, slice);
            const __m256 share = _mm256_load_ps(partial.peak + first);
            TIDE_UNROLL for (int i = 0; i < LANES; ++i) block[i] =
                _mm256_fmadd_ps(_mm256_load_ps(partial.out + (d + i) * TILE + first), share, block[i]);
        }
        transpose(block);
        TIDE_UNROLL for (int lane = 0; lane < LANES; ++lane) _mm256_storeu_ps(rows[lane] + d, block[lane]);
    }
}

bool is_cache(const ggml_tensor * cache, const ggml_tensor * q) {
    return (cache->type == GGML_TYPE_F16 || cache->type == GGML_TYPE_Q8_0) &&
           cache->nb[0] == ggml_type_size(cache->type) && cache->ne[0] == q->ne[0] && cache->ne[3] == 1;
}

}  // namespace

size_t attention_work_size(const ggml_tensor * op, int n_threads) {
    const ggml_tensor *q = op->src[0], *k = op->src[1], *v = op->src[2], *mask = op->src[3];
    const AttentionParams params(op);
    const bool plain =
        params.max_bias == 0.0f && params.logit_softcap == 0.0f &&
        std::none_of(op->src + 4, op->src + GGML_MAX_SRC, [](const ggml_tensor * extra) { return extra; });
    const bool ours = plain && q->type == GGML_TYPE_F32 && q->nb[0] == sizeof(float) && q->ne[0] % LANES == 0 &&
                      q->ne[3] == 1 && is_cache(k, q) && is_cache(v, q) && k->ne[2] == v->ne[2] && k->ne[1] > 0 &&
                      ggml_is_contiguous(op) && (!mask || (mask->type == GGML_TYPE_F16 && ggml_is_matrix(mask)));
    return ours ? Work(op, nullptr, 0, n_threads).bytes : 0;
}

void attention(const ggml_compute_params & params, ggml_tensor * op) {
    const Work work(op, params.wdata, params.ith, params.nth);
    const int64_t heads = work.k->ne[2];

    if (params.ith == 0) ggml_threadpool_chunk_set(params.threadpool, params.nth);
    ggml_barrier(params.threadpool);
    for (int64_t job = params.ith; job < heads * work.blocks * work.slices;
         job = ggml_threadpool_chunk_add(params.threadpool, 1)) {
        run_job(work, job, AttentionParams(op).scale);
    }
    ggml_barrier(params.threadpool);

    const int64_t tiles = heads * work.tiles;
    for (int64_t i = tiles * params.ith / params.nth; i < tiles * (params.ith + 1) / params.nth; ++i) {
        const int64_t head = i % heads, tile = i / heads;
        for (int first = 0; first < work.lanes(tile); first += LANES) {
            weigh_slices(work, head, tile, first);
            write_outputs(work, head, tile, first, op);
        }
    }
}

}  // namespace tide::cpu

#endif
