// Runs an audio encoder on a chunk at its own length, where mtmd would pad it to 30 s.
#pragma once

#include <optional>

#include "encoders/audio_weights.h"
#include "mtmd-subcontext.h"
#include "ops/tensors.h"

namespace tide {

class AudioEncoder {
  public:
    AudioEncoder(const AudioWeights & weights, mtmd_backends & backends);

    int tokens(int frames) const { return (frames + 1) / 2 / weights_.pool; }

    // `mel` is [bands][frames]. On an encoder that streams, the chunk follows the first `past`
    // positions of earlier calls and attends to them; on any other, `past` must be 0.
    void encode(const float * mel, int frames, int past, float * embeddings);

  private:
    const AudioWeights & weights_;
    mtmd_backends & backends_;
    Tensors tensors_;
    std::vector<ggml_tensor *> kept_;  // the keys and values of each layer in turn, if it streams
};

}  // namespace tide
