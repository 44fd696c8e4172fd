// SmolVLM2's encoder on one tile of any size. mtmd's own graph takes only the model's resolution.
#pragma once

#include "mtmd-subcontext.h"

namespace tide {

// Writes a row of `embeddings` for each token. Precondition: the sides are whole tokens.
void encode_tile(mtmd_subcontext & vision, const uint8_t * pixels, int height, int width, float * embeddings);

}  // namespace tide
