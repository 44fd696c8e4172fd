// What a GPU back end supplies to run the bodies in body.h. The rest is common, in fused.cpp.
#pragma once

#include <array>
#include <memory>

#include "gpu/step.h"
#include "ops/ops.h"

namespace tide {

struct Grid {
    int threads, layers;  // each layer gets at least so many threads
};

// Launches run in the order given. Any call may throw.
class Launcher {
  public:
    virtual ~Launcher() = default;

    // starts, slots, k, v
    virtual void move(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) = 0;
    // turns, rotations, k, origins
    virtual void turn(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) = 0;
    // now, before, sums
    virtual void drift(Grid grid, const TideDriftArgs & args, const std::array<ggml_tensor *, 3> & buffers) = 0;
    virtual void wait() = 0;
};

std::unique_ptr<Ops> gpu_ops(ggml_backend_t backend, std::unique_ptr<Launcher> launcher);

std::unique_ptr<Launcher> cuda_launcher();
std::unique_ptr<Launcher> metal_launcher();

}  // namespace tide
