// A loaded language model and its encoders.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "api/tide.h"
#include "encoders/audio_weights.h"
#include "llama-cpp.h"
#include "mtmd-subcontext.h"
#include "require.h"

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
    std::unique_ptr<tide::AudioWeights> audio;

    // The encoders and every KV cache compute on one thread pool, that of `backends`, under this lock.
    std::mutex computing;
};

namespace tide {

std::vector<ggml_backend_dev_t> choose_gpus(const tide_model_options & options);

// The pixels along the side of one image token, or of one patch where a resampler sets the count.
inline int token_side(const mtmd_model & encoder) {
    return encoder.hparams.patch_size * (encoder.proj_type == PROJECTOR_TYPE_MINICPMV ? 1 : encoder.hparams.n_merge);
}

inline void check_width(const tide_model & model, int made) {
    const int wanted = llama_model_n_embd_inp(model.text.get());
    require(made == wanted, "it belongs to another model: it makes embeddings of width " + std::to_string(made) +
                                ", and the model takes " + std::to_string(wanted));
}

}  // namespace tide
