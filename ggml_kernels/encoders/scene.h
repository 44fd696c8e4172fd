// SmolVLM2's encoder, run on only some of a picture's tokens.
//
// Each layer's keys and values are kept for the whole picture. The patches of the chosen tokens
// replace theirs and attend to all. With every token chosen, this is the plain encoder.
#pragma once

#include <vector>

#include "mtmd-subcontext.h"
#include "ops/tensors.h"

namespace tide {

class Scene {
  public:
    // Throws unless the encoder is of SmolVLM2's kind. Precondition: the sides are whole tokens.
    Scene(mtmd_subcontext & vision, int height, int width);

    // Writes a row of `embeddings` for each of `tokens`, which count along rows and must ascend.
    void encode(const uint8_t * pixels, const std::vector<int32_t> & tokens, float * embeddings);

    // The keys and values of each layer in turn, F16 [patches][width].
    const std::vector<ggml_tensor *> & kept() const { return kept_; }

  private:
    mtmd_subcontext & vision_;
    mtmd_image_f32 size_;
    Tensors tensors_;
    std::vector<ggml_tensor *> kept_;
};

}  // namespace tide
