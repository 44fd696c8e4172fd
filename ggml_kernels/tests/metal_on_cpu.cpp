#include "tests/testing.h"

// Last, because the shim defines away words that other headers use.
#include "metal/kernels.metal"

namespace tide {
namespace {

constexpr int SPARE_THREADS = 31;  // a GPU runs whole groups

template <typename T> T * data(const ggml_tensor * tensor) { return static_cast<T *>(tensor->data); }

// Threads run last to first, so that a result cannot lean on the order of the steps.
class ShimLauncher : public Launcher {
  public:
    void edit(const TideEditArgs & args, const std::array<ggml_tensor *, 6> & b) override {
        using Word = unsigned short;
        for (int index = args.steps * args.heads + SPARE_THREADS; index-- > 0;) {
            tide_edit(args, data<TideStep>(b[0]), data<float>(b[1]), data<Word>(b[2]), data<Word>(b[3]),
                      data<Word>(b[4]), data<Word>(b[5]), index);
        }
    }

    void drift(int count, const std::array<ggml_tensor *, 3> & b) override {
        for (int lane = TIDE_DRIFT_LANES + SPARE_THREADS; lane-- > 0;)
            tide_drift(count, data<float>(b[0]), data<float>(b[1]), data<float>(b[2]), lane);
    }

    void wait() override {}
};

}  // namespace

std::unique_ptr<Launcher> metal_on_cpu() { return std::make_unique<ShimLauncher>(); }

}  // namespace tide
