// The host side of the fused GPU kernels: tables up, launches, sums down.
#include <algorithm>

#include "gpu/launcher.h"
#include "ops/program.h"
#include "ops/tensors.h"

namespace tide {
namespace {

TideEditArgs edit_args(const Geometry & geometry, const CacheLayer & layer, size_t steps) {
    const ggml_type type = layer.k->type;
    return {int(steps),
            geometry.heads,
            geometry.head_size,
            geometry.rotary,
            geometry.rope_mode != GGML_ROPE_TYPE_NORMAL,
            layer.hadamard ? int(layer.hadamard->ne[0]) : 0,
            type == GGML_TYPE_F32   ? TIDE_F32
            : type == GGML_TYPE_F16 ? TIDE_F16
                                    : TIDE_Q8_0,
            int(ggml_row_size(type, geometry.head_size)),
            int(ggml_row_size(layer.v->type, geometry.head_size)),
            geometry.values_transposed ? int(layer.v->ne[1]) : 0,
            false};
}

class GpuOps : public Ops {
  public:
    GpuOps(ggml_backend_t backend, std::unique_ptr<Launcher> launcher)
        : buffer_type_(ggml_backend_get_default_buffer_type(backend)), launcher_(std::move(launcher)) {}

    void edit(const Geometry & geometry, const std::vector<CacheLayer> & layers,
              const std::vector<CellEdit> & edits) override {
        if (edits.empty() || layers.empty()) return;
        const Program program(geometry, edits, false);
        TideEditArgs args = edit_args(geometry, layers.front(), edits.size());

        Tensors tables(3);
        const auto bytes = [&](size_t size) {
            return ggml_new_tensor_1d(tables.context(), GGML_TYPE_I8, std::max<size_t>(size, 4));
        };
        ggml_tensor * steps = bytes(program.steps.size() * sizeof(TideStep));
        ggml_tensor * rotations = bytes(program.rotations.size() * sizeof(float));
        ggml_tensor * staging = bytes(size_t(program.staged) * args.heads * (args.key_bytes + args.value_bytes));
        tables.allocate(buffer_type_);
        upload(steps, program.steps);
        upload(rotations, program.rotations);

        for (const CacheLayer & layer : layers) {
            for (args.staging = program.staged > 0; args.staging >= 0; --args.staging) {
                launcher_->edit(args, {steps, rotations, layer.k, layer.v, layer.origin, staging});
            }
        }
        launcher_->wait();
    }

    std::vector<Drift> drift(const std::vector<StateLayer> & layers) override {
        if (layers.empty()) return {};
        while (sums_.size() < layers.size()) {
            Tensors & owner = owners_.emplace_back(1);
            ggml_tensor * sums = ggml_new_tensor_1d(owner.context(), GGML_TYPE_F32, 2 * TIDE_DRIFT_LANES);
            owner.allocate(buffer_type_);
            sums_.push_back(sums);
        }
        for (size_t i = 0; i < layers.size(); ++i) {
            launcher_->drift(int(ggml_nelements(layers[i].now)), {layers[i].now, layers[i].before, sums_[i]});
        }
        launcher_->wait();

        std::vector<Drift> drifts(layers.size());
        for (size_t i = 0; i < layers.size(); ++i) {
            for (const auto & lane : download<std::array<float, 2>>(sums_[i]))
                drifts[i].change += lane[0], drifts[i].size += lane[1];
        }
        return drifts;
    }

  private:
    ggml_backend_buffer_type_t buffer_type_;
    std::unique_ptr<Launcher> launcher_;
    std::vector<Tensors> owners_;
    std::vector<ggml_tensor *> sums_;
};

}  // namespace

std::unique_ptr<Ops> gpu_ops(ggml_backend_t backend, std::unique_ptr<Launcher> launcher) {
    return std::make_unique<GpuOps>(backend, std::move(launcher));
}

}  // namespace tide
