// The weights of a Whisper-style audio encoder, from either omni model's files.
#pragma once

#include <vector>

#include "encoders/weight_file.h"
#include "mtmd-model.h"

namespace tide {

struct AudioWeights {
    struct Layer {
        Affine attention_norm, query, key, value, out, mlp_norm, up, down;
    };

    Affine conv1, conv2, last_norm;
    ggml_tensor * positions = nullptr;
    std::vector<Layer> layers;
    int heads = 0;
    int pool = 0;  // positions averaged into one token

    // Qwen2.5-Omni pools before the last norm, and projects once. MiniCPM-o projects twice, pools
    // last, and attends to the chunks before.
    std::vector<Affine> projector;
    bool streams = false;

    int bands() const { return int(conv1.weight->ne[1]); }
    int width() const { return int(conv1.weight->ne[2]); }
    int output_width() const { return int(projector.back().weight->ne[1]); }

    // Borrows the tensors of Qwen2.5-Omni's encoder, which mtmd has loaded.
    explicit AudioWeights(const mtmd_model & loaded);

    // Loads MiniCPM-o's published audio file, which mtmd cannot.
    AudioWeights(const char * path, ggml_backend_buffer_type_t home);

  private:
    std::unique_ptr<WeightFile> file_;
};

}  // namespace tide
