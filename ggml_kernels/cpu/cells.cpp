// The fused cell edit and drift for the CPU. Threads take whole layers. The loops are plain, for
// the compiler to vectorise with the CPU back end's own instruction set.
#include <atomic>
#include <cmath>
#include <cstring>
#include <functional>

#include "ggml-cpu.h"
#include "ops/program.h"
#include "ops/tensors.h"

namespace tide {
namespace {

// Runs job(0) ... job(count - 1) on the back end's threads, which are awake already.
void for_each(ggml_backend_t backend, size_t count, const std::function<void(size_t)> & job) {
    struct Queue {
        const std::function<void(size_t)> & job;
        size_t count;
        std::atomic<size_t> next{0};
    } queue{job, count};
    const auto drain = [](ggml_tensor *, int, int, void * data) {
        Queue & jobs = *static_cast<Queue *>(data);
        for (size_t i; (i = jobs.next++) < jobs.count;) jobs.job(i);
    };
    Tensors tensors(1, true);
    ggml_cgraph * graph = ggml_new_graph(tensors.context());
    ggml_build_forward_expand(graph, ggml_custom_4d(tensors.context(), GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0, drain,
                                                    GGML_N_TASKS_MAX, &queue));
    tensors.allocate(ggml_backend_get_default_buffer_type(backend));
    require(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS, "a CPU kernel failed");
}

// The orthonormal Walsh-Hadamard transform of each block of `size`, eight or more.
void hadamard(std::vector<float> & values, int size) {
    const float scale = 1.0f / std::sqrt(float(size));
    for (size_t first = 0; first < values.size(); first += 8) {
        float * x = &values[first];
        const float a[8] = {x[0] + x[1], x[0] - x[1], x[2] + x[3], x[2] - x[3],
                            x[4] + x[5], x[4] - x[5], x[6] + x[7], x[6] - x[7]};
        const float b[8] = {a[0] + a[2], a[1] + a[3], a[0] - a[2], a[1] - a[3],
                            a[4] + a[6], a[5] + a[7], a[4] - a[6], a[5] - a[7]};
        for (int i = 0; i < 4; ++i) x[i] = (b[i] + b[i + 4]) * scale, x[i + 4] = (b[i] - b[i + 4]) * scale;
    }
    for (int gap = 8; gap < size; gap *= 2) {
        for (size_t first = 0; first < values.size(); first += 2 * gap) {
            float * __restrict low = &values[first];
            float * __restrict high = low + gap;
            for (int i = 0; i < gap; ++i) {
                const float difference = low[i] - high[i];
                low[i] += high[i];
                high[i] = difference;
            }
        }
    }
}

void rotate_head(float * __restrict key, const float * __restrict rotations, int pairs, bool split_pairs) {
    const auto rotate = [&](int pair, float & a, float & b) {
        const float cosine = rotations[2 * pair], sine = rotations[2 * pair + 1], old = a;
        a = old * cosine - b * sine;
        b = old * sine + b * cosine;
    };
    if (split_pairs) {
        for (int pair = 0; pair < pairs; ++pair) rotate(pair, key[pair], key[pair + pairs]);
    } else {
        for (int pair = 0; pair < pairs; ++pair) rotate(pair, key[2 * pair], key[2 * pair + 1]);
    }
}

char * row(const ggml_tensor * tensor, int32_t index) {
    return static_cast<char *>(tensor->data) + index * tensor->nb[1];
}

// Copies the source of each step that needs it out of `rows` of `bytes` each, before any is overwritten.
class Sources {
  public:
    Sources(const Program & program, const char * rows, size_t bytes)
        : rows_(rows), bytes_(bytes), staged_(program.staged * bytes) {
        for (size_t i = 0; program.staged && i < program.steps.size(); ++i) {
            const TideStep & step = program.steps[i];
            if (step.stage >= 0) std::memcpy(&staged_[step.stage * bytes], rows + step.from * bytes, bytes);
        }
    }

    const char * of(const TideStep & step) const {
        return step.stage >= 0 ? &staged_[step.stage * bytes_] : rows_ + step.from * bytes_;
    }

  private:
    const char * rows_;
    size_t bytes_;
    std::vector<char> staged_;
};

void edit_keys(const Geometry & geometry, const CacheLayer & layer, const Program & program) {
    const size_t bytes = layer.k->nb[1];
    const ggml_type type = layer.k->type;
    const Sources sources(program, row(layer.k, 0), bytes);
    std::vector<float> key(layer.k->ne[0]);
    for (const TideStep & step : program.steps) {
        if (step.rotation < 0) {
            std::memcpy(row(layer.k, step.to), sources.of(step), bytes);
            continue;
        }
        char * origin = row(layer.origin, step.origin);
        if (step.saves_origin) std::memcpy(origin, sources.of(step), bytes);
        if (type == GGML_TYPE_F16) {
            ggml_cpu_fp16_to_fp32(reinterpret_cast<ggml_fp16_t *>(origin), key.data(), key.size());
        } else {
            to_float(type, origin, key.data(), key.size());
        }
        if (layer.hadamard) hadamard(key, int(layer.hadamard->ne[0]));
        for (int head = 0; head < geometry.heads; ++head) {
            rotate_head(&key[head * geometry.head_size], &program.rotations[size_t(step.rotation) * geometry.rotary],
                        geometry.rotary / 2, geometry.rope_mode != GGML_ROPE_TYPE_NORMAL);
        }
        if (layer.hadamard) hadamard(key, int(layer.hadamard->ne[0]));
        ggml_get_type_traits_cpu(type)->from_float(key.data(), row(layer.k, step.to), key.size());
    }
}

// A transposed V is many caches side by side, each with one value a slot.
void move_values(const Geometry & geometry, ggml_tensor * v, const Program & program) {
    const size_t bytes = geometry.values_transposed ? v->nb[0] : v->nb[1];
    for (char * rows = row(v, 0); rows < row(v, 0) + ggml_nbytes(v); rows += v->ne[1] * bytes) {
        const Sources sources(program, rows, bytes);
        for (const TideStep & step : program.steps) {
            if (step.from != step.to) std::memcpy(rows + step.to * bytes, sources.of(step), bytes);
        }
    }
}

Drift measure(const float * __restrict now, float * __restrict before, size_t count) {
    constexpr size_t WIDTH = 32;  // independent sums: without -ffast-math one sum cannot be vectorised
    float change[WIDTH] = {}, size[WIDTH] = {};
    const auto visit = [&](size_t first, size_t width) {
        for (size_t lane = 0; lane < width; ++lane) {
            const float value = now[first + lane], old = before[first + lane];
            change[lane] += (value - old) * (value - old);
            size[lane] += old * old;
            before[first + lane] = value;
        }
    };
    const size_t whole = count - count % WIDTH;
    for (size_t first = 0; first < whole; first += WIDTH) visit(first, WIDTH);
    visit(whole, count - whole);

    Drift drift;
    for (size_t lane = 0; lane < WIDTH; ++lane) drift.change += change[lane], drift.size += size[lane];
    return drift;
}

class CpuOps : public Ops {
  public:
    explicit CpuOps(ggml_backend_t backend) : backend_(backend) {}

    void edit(const Geometry & geometry, const std::vector<CacheLayer> & layers,
              const std::vector<CellEdit> & edits) override {
        const Program program(geometry, edits, true);
        for_each(backend_, layers.size(), [&](size_t i) {
            edit_keys(geometry, layers[i], program);
            move_values(geometry, layers[i].v, program);
        });
    }

    std::vector<Drift> drift(const std::vector<StateLayer> & layers) override {
        std::vector<Drift> drifts(layers.size());
        for_each(backend_, layers.size(), [&](size_t i) {
            drifts[i] = measure(static_cast<float *>(layers[i].now->data), static_cast<float *>(layers[i].before->data),
                                ggml_nelements(layers[i].now));
        });
        return drifts;
    }

  private:
    ggml_backend_t backend_;
};

}  // namespace

std::unique_ptr<Ops> cpu_ops(ggml_backend_t backend) { return std::make_unique<CpuOps>(backend); }

}  // namespace tide
