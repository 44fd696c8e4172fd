// The host side of the fused GPU kernels: tables up, launches, sums down.
#include <climits>
#include <optional>

#include "gpu/launcher.h"
#include "ops/program.h"
#include "ops/tensors.h"

namespace tide {
namespace {

std::array<ggml_tensor *, 3> tensors_of(const CacheLayer & layer) { return {layer.k, layer.v, layer.origin}; }
std::array<ggml_tensor *, 3> tensors_of(const StateLayer & layer) { return {layer.now, layer.before, layer.before}; }

using Strides = std::array<unsigned int, 3>;

template <typename Layer> std::optional<Strides> strides_between(const Layer & before, const Layer & after) {
    Strides strides;
    for (size_t i = 0; i < strides.size(); ++i) {
        const ggml_tensor *a = tensors_of(before)[i], *b = tensors_of(after)[i];
        const int64_t words = (intptr_t(b->data) - intptr_t(a->data)) / 2;
        const bool are_alike = a->buffer == b->buffer && a->type == b->type && ggml_are_same_shape(a, b);
        if (!are_alike || words <= 0 || words > UINT_MAX) return std::nullopt;
        strides[i] = unsigned(words);
    }
    return strides;
}

// Layers whose tensors lie evenly spaced, which one launch can do. A device's layers are usually one run.
struct Run {
    int first, count;
    Strides strides;
};

template <typename Layer> std::vector<Run> runs_of(const std::vector<Layer> & layers) {
    std::vector<Run> runs;
    for (int i = 0; i < int(layers.size()); ++i) {
        const std::optional<Strides> strides = i ? strides_between(layers[i - 1], layers[i]) : std::nullopt;
        if (strides && (runs.back().count == 1 || runs.back().strides == *strides)) {
            runs.back().strides = *strides, ++runs.back().count;
        } else {
            runs.push_back({i, 1, {}});
        }
    }
    return runs;
}

TideEditArgs edit_args(const Geometry & geometry, const CacheLayer & layer, const Program & program,
                       const Strides & strides) {
    const ggml_type type = layer.k->type;
    return {program.chains(),
            int(program.turns.size()),
            geometry.heads,
            geometry.head_size,
            geometry.rotary,
            geometry.rope_mode != GGML_ROPE_TYPE_NORMAL,
            layer.hadamard ? int(layer.hadamard->ne[0]) : 0,
            type == GGML_TYPE_F32   ? TIDE_F32
            : type == GGML_TYPE_F16 ? TIDE_F16
                                    : TIDE_Q8_0,
            int(ggml_row_size(type, geometry.head_size) / 2),
            int(ggml_row_size(layer.v->type, geometry.head_size) / 2),
            geometry.values_transposed ? int(layer.v->ne[1]) : 0,
            strides[0],
            strides[1],
            strides[2]};
}

// Memory on the device that only ever grows.
struct Scratch {
    std::optional<Tensors> owner;
    ggml_tensor * tensor = nullptr;

    void reserve(ggml_backend_buffer_type_t type, size_t bytes) {
        if (tensor && ggml_nbytes(tensor) >= bytes) return;
        Tensors larger(1);
        ggml_tensor * made = ggml_new_tensor_1d(larger.context(), GGML_TYPE_I8, bytes);
        larger.allocate(type);
        owner = std::move(larger), tensor = made;
    }
};

class GpuOps : public Ops {
  public:
    GpuOps(ggml_backend_t backend, std::unique_ptr<Launcher> launcher)
        : buffer_type_(ggml_backend_get_default_buffer_type(backend)), launcher_(std::move(launcher)) {}

    void reserve(const Geometry & geometry, const std::vector<CacheLayer> & layers) override {
        if (layers.empty()) return;
        const size_t slots = layers.front().k->ne[1];
        starts_.reserve(buffer_type_, (slots + 1) * sizeof(int32_t));
        slots_.reserve(buffer_type_, 2 * slots * sizeof(int32_t));
        turns_.reserve(buffer_type_, slots * sizeof(TideTurn));
        rotations_.reserve(buffer_type_, slots * geometry.rotary * sizeof(float));
    }

    void edit(const Geometry & geometry, const std::vector<CacheLayer> & layers,
              const std::vector<CellEdit> & edits) override {
        if (edits.empty() || layers.empty()) return;
        reserve(geometry, layers);
        const Program program(geometry, edits);
        upload(starts_.tensor, program.starts);
        upload(slots_.tensor, program.slots);
        upload(turns_.tensor, program.turns);
        upload(rotations_.tensor, program.rotations);

        for (const Run & run : runs_of(layers)) {
            const CacheLayer & layer = layers[run.first];
            const TideEditArgs args = edit_args(geometry, layer, program, run.strides);
            const int64_t words = int64_t(args.chains) * args.heads * (args.key_words + args.value_words);
            require(words <= INT_MAX / 2, "too many cells move at once");
            if (args.chains)
                launcher_->move({int(words), run.count}, args, {starts_.tensor, slots_.tensor, layer.k, layer.v});
            if (args.turns) {
                launcher_->turn({args.turns * args.heads, run.count}, args,
                                {turns_.tensor, rotations_.tensor, layer.k, layer.origin});
            }
        }
        launcher_->wait();
    }

    std::vector<Drift> drift(const std::vector<StateLayer> & layers) override {
        if (layers.empty()) return {};
        std::vector<std::array<float, 2>> lanes(layers.size() * TIDE_DRIFT_LANES);
        sums_.reserve(buffer_type_, lanes.size() * sizeof lanes[0]);
        for (const Run & run : runs_of(layers)) {
            const StateLayer & layer = layers[run.first];
            launcher_->drift({TIDE_DRIFT_LANES, run.count},
                             {int(ggml_nelements(layer.now)), run.first, run.strides[0], run.strides[1]},
                             {layer.now, layer.before, sums_.tensor});
        }
        launcher_->wait();

        ggml_backend_tensor_get(sums_.tensor, lanes.data(), 0, lanes.size() * sizeof lanes[0]);
        std::vector<Drift> drifts(layers.size());
        for (size_t i = 0; i < lanes.size(); ++i)
            drifts[i / TIDE_DRIFT_LANES].change += lanes[i][0], drifts[i / TIDE_DRIFT_LANES].size += lanes[i][1];
        return drifts;
    }

  private:
    ggml_backend_buffer_type_t buffer_type_;
    std::unique_ptr<Launcher> launcher_;
    Scratch starts_, slots_, turns_, rotations_, sums_;
};

}  // namespace

std::unique_ptr<Ops> gpu_ops(ggml_backend_t backend, std::unique_ptr<Launcher> launcher) {
    return std::make_unique<GpuOps>(backend, std::move(launcher));
}

}  // namespace tide
