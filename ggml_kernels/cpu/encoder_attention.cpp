// Attention of many queries to all keys, as in an encoder, on the 16-bit product's inner loop.
//
// With so many queries it pays to round the keys and values once. The queries, and then the softmax's
// weights, are that loop's tokens. The result is about as exact as the F16 that the keys come in.
#include "kernels.h"

#ifdef TIDE_CPU_KERNELS

#include <algorithm>

#include "tile_16.h"

namespace tide::cpu {
namespace {

constexpr int MIN_QUERIES = 192, MAX_DEPTH = 128;
constexpr int KEYS = 240;  // in a block
constexpr int TILES_IN_JOB = 4;
constexpr int QUERY_MAX = 4095, KEY_MAX = 4095, WEIGHT_MAX = 8191, VALUE_MAX = 1023;
static_assert(KEYS <= CHUNK && KEYS % ROWS == 0 && KEYS % 16 == 0);
static_assert(int64_t{MAX_DEPTH} * QUERY_MAX * KEY_MAX <= INT32_MAX, "a score must fit");
static_assert(int64_t{KEYS} * (WEIGHT_MAX + 1) * VALUE_MAX <= INT32_MAX, "a block's sum must fit");
constexpr int MAX_CHANNELS = ceil_div(MAX_DEPTH, ROWS) * ROWS;

int padded(int64_t count, int unit) { return int(ceil_div(count, unit) * unit); }

const char * row_of(const ggml_tensor * tensor, int64_t head, int64_t index) {
    return static_cast<const char *>(tensor->data) + head * tensor->nb[2] + index * tensor->nb[1];
}

__m256 load_halves(const char * row, int first) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i *>(row + 2 * first)));
}

// The rounded keys and values of one block of one head.
struct Block {
    int16_t * keys;        // rows of CHUNK, each with several keys side by side
    int16_t * values;      // [channel][CHUNK]
    float * key_scales;    // [KEYS]
    float * value_scales;  // [channel]
    int count;
};

class Work {
  public:
    Work(const ggml_tensor * op, Arena & arena)
        : q(op->src[0]),
          k(op->src[1]),
          v(op->src[2]),
          depth(int(q->ne[0])),
          length(padded(depth, 16)),
          channels(padded(depth, ROWS)),
          blocks(ceil_div(k->ne[1], KEYS)),
          abreast_(CHUNK / length),
          key_rows_(int(ceil_div(KEYS / ROWS, abreast_)) * ROWS),
          rounded_(arena.take<int16_t>(k->ne[2] * blocks * (key_rows_ + channels) * CHUNK)),
          scales_(arena.take<float>(k->ne[2] * blocks * (KEYS + channels))) {}

    Block block(int64_t head, int64_t index) const {
        int16_t * rounded = rounded_ + (head * blocks + index) * (key_rows_ + channels) * CHUNK;
        float * scales = scales_ + (head * blocks + index) * (KEYS + channels);
        const int count = int(std::min<int64_t>(KEYS, k->ne[1] - index * KEYS));
        return {rounded, rounded + key_rows_ * CHUNK, scales, scales + KEYS, count};
    }

    int key_offset(int key) const {
        const int group = key / ROWS;
        return (group / abreast_ * ROWS + key % ROWS) * CHUNK + group % abreast_ * length;
    }

    const ggml_tensor *q, *k, *v;
    int depth, length, channels;  // a head's values, and those padded for the two products
    int64_t blocks;

  private:
    int abreast_, key_rows_;
    int16_t * rounded_;
    float * scales_;
};

// Past the block's end the last key is repeated, and the values are zero.
void pack_block(const Work & work, int64_t head, int64_t index) {
    const Block block = work.block(head, index);
    alignas(CACHE_LINE) float key[MAX_DEPTH] = {};
    for (int i = 0; i < padded(block.count, ROWS); ++i) {
        const char * row = row_of(work.k, head, index * KEYS + std::min(i, block.count - 1));
        for (int d = 0; d < work.depth; d += LANES) _mm256_store_ps(key + d, load_halves(row, d));
        block.key_scales[i] = pack_row_16(key, work.length, KEY_MAX, block.keys + work.key_offset(i));
    }

    const int length = padded(block.count, 16);
    for (int d = 0; d < work.channels; d += LANES) {
        alignas(CACHE_LINE) float channels[LANES][KEYS];
        for (int first = 0; first < length; first += LANES) {
            __m256 square[LANES] = {};
            for (int i = 0; d < work.depth && i < std::min(LANES, block.count - first); ++i)
                square[i] = load_halves(row_of(work.v, head, index * KEYS + first + i), d);
            transpose(square);
            TIDE_UNROLL for (int i = 0; i < LANES; ++i) _mm256_store_ps(channels[i] + first, square[i]);
        }
        for (int i = 0; i < std::min(LANES, work.channels - d); ++i)
            block.value_scales[d + i] = pack_row_16(channels[i], length, VALUE_MAX, block.values + (d + i) * CHUNK);
    }
}

// The running softmax of one tile of queries.
struct alignas(CACHE_LINE) Tile {
    int16_t queries[MAX_DEPTH * TILE];
    float query_scales[TILE], peak[TILE], mass[TILE], out[MAX_CHANNELS * TILE];
    int64_t first;

    void start(const Work & work, int64_t head, int64_t first_query, float scale) {
        first = first_query;
        for (int lane = 0; lane < TILE; lane += LANES) {
            float values[LANES][MAX_DEPTH];
            const float * rows[LANES];
            for (int t = 0; t < LANES; ++t) {
                const char * row = row_of(work.q, head, std::min(first + lane + t, work.q->ne[1] - 1));
                float * end = std::copy_n(reinterpret_cast<const float *>(row), work.depth, values[t]);
                std::fill(end, values[t] + work.length, 0.0f);
                rows[t] = values[t];
            }
            pack_tokens_16(rows, work.length, QUERY_MAX, queries + 2 * lane, query_scales + lane);
        }
        for (float & query_scale : query_scales) query_scale *= scale * LOG2_E;
        std::fill_n(peak, TILE, NO_SCORE);
        std::fill_n(mass, TILE, 0.0f);
        std::fill_n(out, work.channels * TILE, 0.0f);
    }

    void attend(const Work & work, const Block & block) {
        alignas(CACHE_LINE) float scores[KEYS * TILE], weight_scales[TILE];
        alignas(CACHE_LINE) int16_t weights[KEYS * TILE];
        for (int key = 0; key < block.count; key += ROWS) {
            accumulate_16<2, false>(block.keys + work.key_offset(key), block.key_scales + key, queries, query_scales,
                                    work.length, scores + key * TILE);
        }
        const int count = padded(block.count, 4);
        std::fill(scores + block.count * TILE, scores + count * TILE, NO_SCORE);
        for (int lane = 0; lane < TILE; lane += Half::LANES) weigh(work, scores, count, lane, weights, weight_scales);
        for (int d = 0; d < work.depth; d += ROWS) {
            accumulate_16<2>(block.values + d * CHUNK, block.value_scales + d, weights, weight_scales, count,
                             out + d * TILE);
        }
    }

    // Weights are rounded against the block's own peak, so that a far higher one elsewhere costs no bits.
    void weigh(const Work & work, const float * scores, int count, int lane, int16_t * weights, float * scales) {
        const auto score = [&](int key) { return Half::load(scores + key * TILE + lane); };
        Half::Floats peaks[] = {score(0), score(1), score(2), score(3)};
        for (int key = 4; key < count; key += 4) {
            TIDE_UNROLL for (int i = 0; i < 4; ++i) peaks[i] = Half::max(peaks[i], score(key + i));
        }
        const auto own_peak = Half::max(Half::max(peaks[0], peaks[1]), Half::max(peaks[2], peaks[3]));
        Half::Ints total = {};
        for (int key = 0; key < count; key += 2) {
            const auto low = whole_exp2<Half, WEIGHT_MAX>(score(key) - own_peak);
            const auto high = whole_exp2<Half, WEIGHT_MAX>(score(key + 1) - own_peak);
            *reinterpret_cast<Half::Ints *>(weights + key * TILE + 2 * lane) = low | high << 16;
            total += low + high;
        }

        const auto before = Half::load(peak + lane), now = Half::max(before, own_peak);
        const auto fade = exp2_negative<Half>(before - now), scale = exp2_negative<Half>(own_peak - now);
        Half::store(peak + lane, now);
        Half::store(scales + lane, scale);
        Half::store(mass + lane, Half::load(mass + lane) * fade + __builtin_convertvector(total, Half::Floats) * scale);
        for (float * sum = out + lane; sum < out + work.depth * TILE; sum += TILE)
            Half::store(sum, Half::load(sum) * fade);
    }

    void write(const Work & work, int64_t head, ggml_tensor * op) const {
        for (int lane = 0; lane < TILE; lane += LANES) {
            const __m256 inverse = 1.0f / _mm256_load_ps(mass + lane);
            for (int d = 0; d < work.depth; d += LANES) {
                __m256 square[LANES];
                TIDE_UNROLL for (int i = 0; i < LANES; ++i) square[i] =
                    _mm256_load_ps(out + (d + i) * TILE + lane) * inverse;
                transpose(square);
                for (int64_t t = 0, query = first + lane; t < LANES && query < work.q->ne[1]; ++t, ++query)
                    _mm256_storeu_ps(static_cast<float *>(op->data) + (query * op->ne[1] + head) * work.depth + d,
                                     square[t]);
            }
        }
    }
};

}  // namespace

size_t encoder_attention_work_size(const ggml_tensor * op, int n_threads) {
    const ggml_tensor *q = op->src[0], *k = op->src[1], *v = op->src[2], *mask = op->src[3];
    const bool ours = !mask && q->ne[1] >= MIN_QUERIES && q->ne[0] <= MAX_DEPTH && q->ne[2] == k->ne[2] &&
                      k->type == GGML_TYPE_F16 && v->type == GGML_TYPE_F16 && attention_work_size(op, n_threads) > 0;
    if (!ours) return 0;
    Arena arena(nullptr);
    Work(op, arena);
    arena.take_own<Tile>(TILES_IN_JOB, 0, n_threads);
    return arena.size();
}

void encoder_attention(const ggml_compute_params & params, ggml_tensor * op) {
    Arena arena(params.wdata);
    const Work work(op, arena);
    Tile * tiles = arena.take_own<Tile>(TILES_IN_JOB, params.ith, params.nth);
    const int64_t heads = work.k->ne[2], all_tiles = ceil_div(work.q->ne[1], TILE);
    for (int64_t i = params.ith; i < heads * work.blocks; i += params.nth)
        pack_block(work, i / work.blocks, i % work.blocks);
    if (params.ith == 0) ggml_threadpool_chunk_set(params.threadpool, params.nth);
    ggml_barrier(params.threadpool);

    const int64_t jobs_in_head = ceil_div(all_tiles, TILES_IN_JOB);
    for (int64_t job = params.ith; job < heads * jobs_in_head; job = ggml_threadpool_chunk_add(params.threadpool, 1)) {
        const int64_t head = job / jobs_in_head;
        const Share share(all_tiles, job % jobs_in_head, jobs_in_head);
        const int64_t count = share.end - share.begin;
        for (int i = 0; i < count; ++i) tiles[i].start(work, head, (share.begin + i) * TILE, AttentionParams(op).scale);
        for (int64_t block = 0; block < work.blocks; ++block) {
            for (int i = 0; i < count; ++i) tiles[i].attend(work, work.block(head, block));
        }
        for (int i = 0; i < count; ++i) tiles[i].write(work, head, op);
    }
}

}  // namespace tide::cpu

#endif
