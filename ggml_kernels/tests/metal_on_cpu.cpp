#include "tests/testing.h"

// Last, because the shim defines away words that other headers use.
#include "metal/kernels.metal"

namespace tide {
namespace {

constexpr int SPARE_THREADS = 31;  // a GPU runs whole groups

template <typename T> T * data(const ggml_tensor * tensor) { return static_cast<T *>(tensor->data); }

// Threads run last to first, so that a result cannot lean on their order.
void each_thread(Grid grid, const std::function<void(uint2)> & body) {
    for (unsigned layer = grid.layers; layer-- > 0;) {
        for (unsigned index = grid.threads + SPARE_THREADS; index-- > 0;) body({index, layer});
    }
}

class ShimLauncher : public Launcher {
    using Word = unsigned short;

  public:
    void move(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & b) override {
        each_thread(grid, [&](uint2 at) {
            tide_move(args, data<int>(b[0]), data<int>(b[1]), data<Word>(b[2]), data<Word>(b[3]), at);
        });
    }

    void turn(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & b) override {
        each_thread(grid, [&](uint2 at) {
            tide_turn(args, data<TideTurn>(b[0]), data<float>(b[1]), data<Word>(b[2]), data<Word>(b[3]), at);
        });
    }

    void drift(Grid grid, const TideDriftArgs & args, const std::array<ggml_tensor *, 3> & b) override {
        each_thread(grid,
                    [&](uint2 at) { tide_drift(args, data<float>(b[0]), data<float>(b[1]), data<float>(b[2]), at); });
    }

    void wait() override {}
};

}  // namespace

std::unique_ptr<Launcher> metal_on_cpu() { return std::make_unique<ShimLauncher>(); }

}  // namespace tide
