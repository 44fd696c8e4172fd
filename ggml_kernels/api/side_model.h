// A model beside the language model, with back ends of its own, so that it never waits for that one.
#pragma once

#include <mutex>

#include "api/guard.h"
#include "api/model.h"
#include "api/tide.h"
#include "ggml-cpu.h"
#include "mtmd-subcontext.h"

namespace tide {

template <typename Weights> class SideModel {
  public:
    SideModel(const char * path, const tide_model_options & options)
        : backends_(gpu_for(options), options.threads, MAX_NODES, nullptr, nullptr),
          weights_(path, ggml_backend_get_default_buffer_type(backends_.backend)),
          threads_(options.threads),
          flash_attention_(options.flash_attention) {
        ggml_backend_cpu_set_n_threads(backends_.backend_cpu, threads_);
        ggml_backend_cpu_set_abort_callback(backends_.backend_cpu, is_interrupted, nullptr);
    }

    const Weights & weights() const { return weights_; }

    // One thread at a time calls `compute(weights, backends, flash_attention, arguments...)`.
    template <typename Compute, typename... Arguments> int32_t run(const Compute & compute, Arguments... arguments) {
        check_workers(this, threads_);
        const std::lock_guard<std::mutex> lock(busy_);
        return compute(weights_, backends_, flash_attention_, arguments...), 0;
    }

  private:
    static constexpr int MAX_NODES = 4096;

    static ggml_backend_dev_t gpu_for(const tide_model_options & options) {
        require(options.threads > 0 && options.threads <= GGML_MAX_N_THREADS, "the thread count is out of range");
        const std::vector<ggml_backend_dev_t> gpus = choose_gpus(options);
        return gpus.empty() ? nullptr : gpus.front();
    }

    mtmd_backends backends_;
    Weights weights_;
    int threads_;
    bool flash_attention_;
    std::mutex busy_;
};

}  // namespace tide
