// The fused cell edit and drift for the CPU. Threads take whole layers. The loops are plain, for
// the compiler to vectorise with the CPU back end's own instruction set.
#include <atomic>
#include <cstring>
#include <functional>

#include "ggml-cpu.h"
#include "ops/hadamard.h"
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
    ggml_tensor * node =
        ggml_custom_4d(tensors.context(), GGML_TYPE_F32, 1, 1, 1, 1, nullptr, 0, drain, GGML_N_TASKS_MAX, &queue);
    float unused_result;
    node->data = &unused_result;
    ggml_build_forward_expand(graph, node);
    require(ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS, "a CPU kernel failed");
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

// A transposed V is many caches side by side, each with one value a slot.
void move_cells(ggml_tensor * tensor, bool is_transposed, const Program & program) {
    const size_t bytes = tensor->nb[is_transposed ? 0 : 1];
    std::vector<char> saved(bytes);
    for (char * rows = row(tensor, 0); rows < row(tensor, 0) + ggml_nbytes(tensor); rows += tensor->ne[1] * bytes) {
        for (int chain = 0; chain < program.chains(); ++chain) {
            const int32_t *head = &program.slots[program.starts[chain]],
                          *last = &program.slots[program.starts[chain + 1] - 1];
            if (*head == *last) std::memcpy(saved.data(), rows + *head * bytes, bytes);
            for (const int32_t * slot = head; slot < last; ++slot)
                std::memcpy(rows + *slot * bytes, slot[1] == *head ? saved.data() : rows + slot[1] * bytes, bytes);
        }
    }
}

void turn_keys(const Geometry & geometry, const CacheLayer & layer, const Program & program) {
    const ggml_type type = layer.k->type;
    std::vector<float> key(layer.k->ne[0]);
    for (const TideTurn & turn : program.turns) {
        char * origin = row(layer.origin, turn.origin);
        if (turn.saves_origin) std::memcpy(origin, row(layer.k, turn.slot), layer.k->nb[1]);
        if (type == GGML_TYPE_F16) {
            ggml_cpu_fp16_to_fp32(reinterpret_cast<ggml_fp16_t *>(origin), key.data(), key.size());
        } else {
            to_float(type, origin, key.data(), key.size());
        }
        if (layer.hadamard) hadamard(key.data(), key.size(), int(layer.hadamard->ne[0]));
        for (int head = 0; head < geometry.heads; ++head) {
            rotate_head(&key[head * geometry.head_size], &program.rotations[size_t(turn.rotation) * geometry.rotary],
                        geometry.rotary / 2, geometry.rope_mode != GGML_ROPE_TYPE_NORMAL);
        }
        if (layer.hadamard) hadamard(key.data(), key.size(), int(layer.hadamard->ne[0]));
        ggml_get_type_traits_cpu(type)->from_float(key.data(), row(layer.k, turn.slot), key.size());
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

    void reserve(const Geometry &, const std::vector<CacheLayer> &) override {}

    void edit(const Geometry & geometry, const std::vector<CacheLayer> & layers,
              const std::vector<CellEdit> & edits) override {
        const Program program(geometry, edits);
        for_each(backend_, layers.size(), [&](size_t i) {
            move_cells(layers[i].k, false, program);
            move_cells(layers[i].v, geometry.values_transposed, program);
            turn_keys(geometry, layers[i], program);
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
