// A loaded language model and its vision encoder.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "llama-cpp.h"
#include "mtmd-subcontext.h"

struct tide_model {
    llama_model_ptr text;
    std::vector<ggml_backend_dev_t> gpus;  // empty if everything runs on the CPU
    int threads = 1;
    bool flash_attention = true;
    std::string architecture;

    // mtmd's public interface would tile and resize each frame, so we drive its encoder directly.
    mtmd_models projector;
    std::unique_ptr<mtmd_backends> backends;
    std::unique_ptr<mtmd_subcontext> vision;
    std::mutex encoding;
};
