// Turning a picture or a text into a vector, for the archive's index.
#include "encoders/tower.h"

#include <algorithm>

#include "api/guard.h"
#include "api/model.h"
#include "api/tide.h"
#include "ggml-cpu.h"

using namespace tide;

namespace {

constexpr int MAX_NODES = 4096;

}  // namespace

struct tide_tower {
    tide_tower(const char * path, const tide_model_options & options, ggml_backend_dev_t gpu)
        : backends(gpu, options.threads, MAX_NODES, nullptr, nullptr),
          weights(path, ggml_backend_get_default_buffer_type(backends.backend)),
          threads(options.threads),
          flash_attention(options.flash_attention) {
        ggml_backend_cpu_set_n_threads(backends.backend_cpu, threads);
        ggml_backend_cpu_set_abort_callback(backends.backend_cpu, is_interrupted, nullptr);
    }

    int32_t run(const void * input, float * vector) {
        check_workers(this, threads);
        const std::lock_guard<std::mutex> lock(busy);
        return run_tower(weights, backends, flash_attention, input, vector), 0;
    }

    mtmd_backends backends;
    TowerWeights weights;
    int threads;
    bool flash_attention;
    std::mutex busy;
};

tide_tower * tide_tower_load(const char * path, const tide_model_options * options, tide_tower_info * info) {
    return guard<tide_tower *>(nullptr, [&] {
        require(options->threads > 0 && options->threads <= GGML_MAX_N_THREADS, "the thread count is out of range");
        const std::vector<ggml_backend_dev_t> gpus = choose_gpus(*options);
        auto tower = std::make_unique<tide_tower>(path, *options, gpus.empty() ? nullptr : gpus.front());
        *info = {tower->weights.width(), tower->weights.length(), tower->weights.patch_values()};
        return adopt(std::move(tower));
    });
}

void tide_tower_free(tide_tower * tower) { dispose(tower); }

void tide_tower_rest(const tide_tower * tower) { tower->weights.file.rest(); }

int32_t tide_tower_picture(tide_tower * tower, const float * patches, float * vector) {
    return guard(-1, [&] {
        require(tower->weights.probe, "it is the text tower");
        return tower->run(patches, vector);
    });
}

int32_t tide_tower_text(tide_tower * tower, const int32_t * tokens, float * vector) {
    return guard(-1, [&] {
        const TowerWeights & weights = tower->weights;
        require(!weights.probe, "it is the picture tower");
        const auto is_known = [&](int32_t token) { return token >= 0 && token < weights.input.weight->ne[1]; };
        require(std::all_of(tokens, tokens + weights.length(), is_known), "no such token");
        return tower->run(tokens, vector);
    });
}
