// Every form of the cell edit and the drift, against a slow reference in double precision.
#include <bitset>
#include <complex>
#include <cstdio>

#include "ops/device.h"
#include "ops/sample.h"
#include "tests/testing.h"

using namespace tide;

namespace {

std::vector<double> hadamard(const std::vector<double> & head) {
    std::vector<double> result(head.size());
    for (size_t i = 0; i < head.size(); ++i) {
        for (size_t j = 0; j < head.size(); ++j)
            result[i] += (std::bitset<16>(i & j).count() % 2 ? -1 : 1) * head[j] / std::sqrt(head.size());
    }
    return result;
}

// The axis of each pair, laid out as Qwen's own code does it.
std::vector<int> axes(const Geometry & geometry) {
    std::vector<int> axis(geometry.rotary / 2, 0);
    for (int a = 1, first = geometry.sections[0]; a <= 2; first += geometry.sections[a++]) {
        for (int i = 0; i < geometry.sections[a]; ++i)
            axis[geometry.rope_mode == GGML_ROPE_TYPE_IMROPE ? a + 3 * i : first + i] = a;
    }
    return axis;
}

void rotate_head(const Geometry & geometry, const Position & shift, bool rotated, const float * from, float * to) {
    std::vector<double> head(from, from + geometry.head_size);
    if (rotated) head = hadamard(head);
    const std::vector<int> axis = axes(geometry);
    for (int pair = 0, pairs = geometry.rotary / 2; pair < pairs; ++pair) {
        const bool neighbours = geometry.rope_mode == GGML_ROPE_TYPE_NORMAL;
        double &a = head[neighbours ? 2 * pair : pair], &b = head[neighbours ? 2 * pair + 1 : pair + pairs];
        const double angle =
            shift[axis[pair]] * geometry.freq_scale / std::pow(geometry.freq_base, double(pair) / pairs);
        const std::complex<double> rotated = std::complex<double>(a, b) * std::polar(1.0, angle);
        a = rotated.real(), b = rotated.imag();
    }
    if (rotated) head = hadamard(head);
    std::copy(head.begin(), head.end(), to);
}

// Returns the check to make once the edits are done.
std::function<void()> expectation(const Geometry & geometry, CacheLayer layer, const std::vector<CellEdit> & edits) {
    const std::vector<float> old_k = read_floats(layer.k), old_v = read_floats(layer.v);
    std::vector<float> k = old_k, v = old_v, origin = read_floats(layer.origin);
    const int width = geometry.heads * geometry.head_size;
    const auto value_at = [&](int slot, int i) {
        return geometry.values_transposed ? i * Sample::SLOTS + slot : slot * width + i;
    };

    std::vector<bool> rotated(Sample::SLOTS);
    for (const CellEdit & edit : edits) {
        rotated[edit.to] = edit.rotates;
        for (int i = 0; i < width; ++i) {
            v[value_at(edit.to, i)] = old_v[value_at(edit.from, i)];
            k[edit.to * width + i] = old_k[edit.from * width + i];
            if (edit.saves_origin) origin[edit.origin * width + i] = old_k[edit.from * width + i];
        }
        for (int i = 0; edit.rotates && i < width; i += geometry.head_size) {
            rotate_head(geometry, edit.shift, layer.hadamard, &origin[edit.origin * width + i],
                        &k[edit.to * width + i]);
        }
    }

    return [=] {
        const ggml_type type = layer.k->type;
        const std::vector<float> got = read_floats(layer.k);
        EXPECT(read_floats(layer.v) == v);
        EXPECT(read_floats(layer.origin) == origin);
        EXPECT(worst_row_error(got, k, width) < (type == GGML_TYPE_F32 ? 1e-4 : type == GGML_TYPE_F16 ? 4e-4 : 8e-3));
        for (int slot = 0; slot < Sample::SLOTS; ++slot) {
            EXPECT(rotated[slot] || std::equal(&got[slot * width], &got[slot * width] + width, &k[slot * width]));
        }
    };
}

// Two samples lie in different buffers, so they are two runs of layers.
template <typename Layer> std::vector<Layer> joined(std::vector<Layer> first, const std::vector<Layer> & second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

void check_edit(ggml_backend_t backend, Ops & ops, const Geometry & geometry, ggml_type type, unsigned seed) {
    const Sample first(backend, geometry, type, seed), second(backend, geometry, type, seed + 100);
    const std::vector<CacheLayer> layers = joined(first.cache, second.cache);
    const std::vector<CellEdit> edits = Sample::edits(seed);
    std::vector<std::function<void()>> checks;
    for (const CacheLayer & layer : layers) checks.push_back(expectation(geometry, layer, edits));
    ops.edit(geometry, layers, edits);
    for (const auto & check : checks) check();
}

void check_drift(ggml_backend_t backend, Ops & ops) {
    const Sample first(backend, sample_geometries()[0], GGML_TYPE_F16, 1),
        second(backend, sample_geometries()[0], GGML_TYPE_F16, 2);
    const std::vector<StateLayer> layers = joined(first.state, second.state);
    std::vector<Drift> wanted(layers.size());
    for (size_t layer = 0; layer < layers.size(); ++layer) {
        const std::vector<float> now = read_floats(layers[layer].now), before = read_floats(layers[layer].before);
        for (size_t i = 0; i < now.size(); ++i)
            wanted[layer].change += std::pow(now[i] - before[i], 2), wanted[layer].size += std::pow(before[i], 2);
    }
    const std::vector<Drift> got = ops.drift(layers);
    for (size_t layer = 0; layer < layers.size(); ++layer) {
        EXPECT(std::abs(got.at(layer).change / wanted[layer].change - 1) < 1e-5);
        EXPECT(std::abs(got.at(layer).size / wanted[layer].size - 1) < 1e-5);
        EXPECT(read_floats(layers[layer].before) == read_floats(layers[layer].now));
    }
    EXPECT(ops.drift(layers).at(1).change == 0);
}

void check(ggml_backend_t backend, Ops & ops) {
    unsigned seed = 0;
    for (const Geometry & geometry : sample_geometries()) {
        for (ggml_type type : {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q8_0}) {
            if (!(geometry.values_transposed && ggml_is_quantized(type)))
                check_edit(backend, ops, geometry, type, ++seed);
        }
    }
    check_drift(backend, ops);
}

// Runs the Metal source and counts the launches. If it `is_faulty`, it pairs the wrong values.
class WatchedLauncher : public Launcher {
  public:
    static inline int launches = 0;

    explicit WatchedLauncher(bool is_faulty) : is_faulty_(is_faulty) {}

    void move(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) override {
        ++launches, sound_->move(grid, args, buffers);
    }
    void turn(Grid grid, const TideEditArgs & args, const std::array<ggml_tensor *, 4> & buffers) override {
        TideEditArgs given = args;
        given.split_pairs ^= is_faulty_;
        ++launches, sound_->turn(grid, given, buffers);
    }
    void drift(Grid grid, const TideDriftArgs & args, const std::array<ggml_tensor *, 3> & buffers) override {
        ++launches, sound_->drift(grid, args, buffers);
    }
    void wait() override {}

  private:
    bool is_faulty_;
    std::unique_ptr<Launcher> sound_ = metal_on_cpu();
};

}  // namespace

TEST(both_forms_match_the_reference_on_every_device) {
    for (size_t i = 0; i < ggml_backend_dev_count(); ++i) {
        ggml_backend_dev_t handle = ggml_backend_dev_get(i);
        if (ggml_backend_dev_type(handle) == GGML_BACKEND_DEVICE_TYPE_ACCEL) continue;
        const ggml_backend_ptr backend(ggml_backend_dev_init(handle, nullptr));
        for (bool fused : {false, true}) {
            const Device device(handle, 2, fused);
            std::printf("        %s: %s\n", ggml_backend_dev_name(handle), device.status().c_str());
            EXPECT((device.status() == "fused") == fused);
            check(backend.get(), device.ops());
        }
    }
}

TEST(the_metal_source_matches_the_reference) {
    const ggml_backend_ptr backend = cpu_backend();
    const Choice choice = fused_if_sound(backend.get(), [&] { return gpu_ops(backend.get(), metal_on_cpu()); });
    EXPECT(choice.status == "fused");
    check(backend.get(), *choice.ops);
}

TEST(one_launch_does_all_layers) {
    const ggml_backend_ptr backend = cpu_backend();
    const std::unique_ptr<Ops> ops = gpu_ops(backend.get(), std::make_unique<WatchedLauncher>(false));
    const Sample sample(backend.get(), sample_geometries()[0], GGML_TYPE_F16, 1);
    WatchedLauncher::launches = 0;
    ops->edit(sample_geometries()[0], sample.cache, Sample::edits(1));
    EXPECT(WatchedLauncher::launches == 2);
    ops->drift(sample.state);
    EXPECT(WatchedLauncher::launches == 3);
}

TEST(a_fused_kernel_that_disagrees_gives_way_to_the_graph) {
    const ggml_backend_ptr backend = cpu_backend();
    const Choice choice =
        fused_if_sound(backend.get(), [&] { return gpu_ops(backend.get(), std::make_unique<WatchedLauncher>(true)); });
    EXPECT(choice.status.find("graph") == 0 && choice.status.find("disagrees") != std::string::npos);
    check_edit(backend.get(), *choice.ops, sample_geometries()[0], GGML_TYPE_F16, 1);
}

TEST(a_fused_kernel_that_does_not_load_gives_way_to_the_graph) {
    const ggml_backend_ptr backend = cpu_backend();
    const Choice choice =
        fused_if_sound(backend.get(), []() -> std::unique_ptr<Ops> { throw std::runtime_error("syntax error"); });
    EXPECT(choice.status.find("graph") == 0 && choice.status.find("syntax error") != std::string::npos);
    check_drift(backend.get(), *choice.ops);
}
