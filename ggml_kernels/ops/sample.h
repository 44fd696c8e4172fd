// Seeded caches and edits, to compare one form of the operations with another.
#pragma once

#include <random>

#include "ops/ops.h"
#include "ops/tensors.h"

namespace tide {

// Attention layers and recurrent layers, full of noise.
class Sample {
  public:
    static constexpr int SLOTS = 128, LAYERS = 2;

    Sample(ggml_backend_t backend, const Geometry & geometry, ggml_type type, unsigned seed);

    // Moves that overlap and form cycles, rotations on each axis, and both together.
    static std::vector<CellEdit> edits(unsigned seed);

    std::vector<CacheLayer> cache;
    std::vector<StateLayer> state;

  private:
    Tensors tensors_{5 * LAYERS + 1};
};

// A geometry of each kind that the kernels treat differently.
std::vector<Geometry> sample_geometries();

std::vector<float> read_floats(const ggml_tensor * tensor);

// The largest distance between matching rows of `row` values, relative to the second's length.
double worst_row_error(const std::vector<float> & got, const std::vector<float> & wanted, size_t row);

// Throws if `candidate` fails, or disagrees with the graph form, on any sample.
void compare_with_graph(ggml_backend_t backend, Ops & candidate);

}  // namespace tide
