// The two things done to a cache between forward passes: editing cells and measuring state drift.
// Each has a graph form, which any back end runs, and fused forms.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "ggml-backend.h"
#include "ggml.h"

namespace tide {

using Position = std::array<int32_t, 3>;  // t, y, x

// What all the attention layers of a model have in common.
struct Geometry {
    int heads, head_size;
    int rotary;     // leading values of a head that RoPE rotates
    int rope_mode;  // a GGML_ROPE_TYPE_*
    std::array<int, 4> sections;
    float freq_base, freq_scale;
    bool values_transposed;  // as without flash attention: V is [heads * head_size][slots]
};

struct CacheLayer {
    ggml_tensor *k, *v;
    // By cell id, each key as it was before its first re-rotation. Each one starts from here, so a key
    // is rounded twice however often it is re-indexed.
    ggml_tensor * origin;
    ggml_tensor * hadamard;  // the matrix that stored keys were multiplied by, or null
};

// The cell in slot `from` goes to slot `to`. A list of these happens at once.
struct CellEdit {
    int32_t from, to;
    int32_t origin;     // its row in CacheLayer::origin
    bool rotates;       // its key becomes the origin rotated by `shift`
    bool saves_origin;  // the origin is not stored yet: it is the key in `from`
    Position shift;
};

struct StateLayer {
    ggml_tensor *now, *before;  // F32, same shape
};

struct Drift {
    double change = 0, size = 0;  // squared norms of (now - before) and of before
};

// Calls return when the device has finished.
class Ops {
  public:
    virtual ~Ops() = default;

    // Takes all the memory on the device that any edit of these layers will need.
    virtual void reserve(const Geometry & geometry, const std::vector<CacheLayer> & layers) = 0;

    virtual void edit(const Geometry & geometry, const std::vector<CacheLayer> & layers,
                      const std::vector<CellEdit> & edits) = 0;

    // Also copies each `now` over its `before`.
    virtual std::vector<Drift> drift(const std::vector<StateLayer> & layers) = 0;
};

// The backend must outlive what these return.
std::unique_ptr<Ops> graph_ops(ggml_backend_t backend);
std::unique_ptr<Ops> cpu_ops(ggml_backend_t backend);

}  // namespace tide
