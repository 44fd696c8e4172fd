// The matrix product in 8 bits, for many tokens.
//
// A few channels of a transformer's activations are far larger than the rest, and bytes cannot hold
// both. Three exact changes of the product deal with that, using only the batch itself:
// - Each channel's mean over the tokens is taken out, and its product with the weights is added in floats.
// - Each channel is divided by the root of its spread, and its weights are multiplied by the same
//   (SmoothQuant, arXiv 2211.10438).
// - Both sides are rotated, which spreads what outliers are left (QuaRot, arXiv 2404.00456).
#pragma once

#include "matmul_loop.h"
#include "quantize_8.h"

namespace tide::cpu {

class Form8 : public ProductShape {
  public:
    static constexpr int PANEL = 48;

    Form8(const ggml_tensor * op, Arena & arena, int thread, int n_threads)
        : ProductShape(op),
          channels_(arena.take<Channels>(chunks)),
          tokens_(arena.take<TokenChunk>(tiles * chunks)),
          token_scales_(arena.take<float>(tiles * chunks * TILE)),
          panel_(arena.take_own<uint8_t>(chunks * PANEL * CHUNK, thread, n_threads)),
          panel_scales_(arena.take_own<float>(chunks * PANEL, thread, n_threads)) {}

    void prepare(const ggml_compute_params & params) {
        for (int64_t chunk = params.ith; chunk < chunks; chunk += params.nth) measure(chunk);
        ggml_barrier(params.threadpool);
    }

    void pack_tokens(int64_t first) {
        for (int64_t chunk = 0; chunk < chunks; ++chunk) {
            const Channels & channels = channels_[chunk];
            const auto rotated = [&](int t, Chunk & out) {
                ChunkBuffer buffer;
                const float * values = token_chunk(first + t, chunk, buffer);
                const auto vector = [&](int i) {
                    return (Half::load_unaligned(values + i * Half::LANES) - channels.means[i]) *
                           channels.token_gains[i];
                };
                rotate(vector, out);
            };
            const int64_t index = first / TILE * chunks + chunk;
            quantize_tokens(rotated, tokens_[index], first % TILE, token_scales_ + index * TILE + first % TILE);
        }
    }

    void pack_panel(int64_t first) {
        for (int r = 0; r < PANEL; ++r) {
            Half::Floats of_means[4] = {};
            for (int64_t chunk = 0; chunk < chunks; ++chunk) {
                const Channels & channels = channels_[chunk];
                ChunkBuffer buffer;
                const float * values = weight_chunk(first + r, chunk, buffer);
                const auto vector = [&](int i) {
                    const Half::Floats weights = Half::load_unaligned(values + i * Half::LANES);
                    of_means[i / 4 % 4] = Half::fma(weights, channels.means[i], of_means[i / 4 % 4]);
                    return weights * channels.weight_gains[i];
                };
                Chunk rotated;
                rotate(vector, rotated);
                panel_scales_[chunk * PANEL + r] = quantize_weights(rotated, panel_ + (chunk * PANEL + r) * CHUNK);
            }
            starts_[r] = Half::sum(of_means[0] + of_means[1] + of_means[2] + of_means[3]);
        }
    }

    float start(int row) const { return starts_[row]; }

    template <int VECTORS> void accumulate(int64_t tile, int64_t chunk, int row, float * sums) const {
        const int64_t weights = chunk * PANEL + row, tokens = tile * chunks + chunk;
        accumulate_8<VECTORS>(panel_ + weights * CHUNK, panel_scales_ + weights, tokens_ + tokens,
                              token_scales_ + tokens * TILE, sums);
    }

  private:
    // Any means and gains give the same product, so a sample of the tokens will do. A channel that is quiet
    // in the sample may not be in the rest, so each is taken to have a share of the mean variance.
    static constexpr int SAMPLE = 96;
    static constexpr float SHARED_VARIANCE = 1.0f / 64;

    struct Channels {
        Chunk means, token_gains, weight_gains;
    };

    void measure(int64_t chunk) {
        Chunk sums = {}, squares = {};
        for (int i = 0; i < SAMPLE; ++i) {
            ChunkBuffer buffer;
            const float * values = token_chunk((2 * i + 1) * tokens / (2 * SAMPLE), chunk, buffer);
            for (int v = 0; v < VECTORS_IN_CHUNK; ++v) {
                const Half::Floats value = Half::load_unaligned(values + v * Half::LANES);
                sums[v] += value, squares[v] += value * value;
            }
        }
        Channels & channels = channels_[chunk];
        Chunk variances;
        Half::Floats total = {};
        for (int v = 0; v < VECTORS_IN_CHUNK; ++v) {
            const Half::Floats mean = channels.means[v] = sums[v] / float(SAMPLE);
            total += variances[v] = Half::max(squares[v] / float(SAMPLE) - mean * mean, Half::all(0));
        }
        const float gain = gain_for(CHUNK, Half::sum(total));
        for (int v = 0; v < VECTORS_IN_CHUNK; ++v) {
            const Half::Floats root_of_spread = Half::root(Half::root(variances[v] * gain + SHARED_VARIANCE));
            channels.token_gains[v] = 1.0f / root_of_spread;
            channels.weight_gains[v] = root_of_spread / ROTATION_GAIN;
        }
    }

    Channels * channels_;   // [chunk], shared
    TokenChunk * tokens_;   // [tile][chunk], shared
    float * token_scales_;  // [tile][chunk][TILE], shared
    uint8_t * panel_;       // [chunk][PANEL][CHUNK], this thread's
    float * panel_scales_;  // [chunk][PANEL], this thread's
    float starts_[PANEL];   // each row's product with the means
};

}  // namespace tide::cpu
