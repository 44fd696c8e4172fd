// DETR (arXiv 2005.12872): a ResNet, and a transformer whose queries each name at most one object.
#pragma once

#include <vector>

#include "encoders/attention.h"
#include "encoders/resnet.h"
#include "mtmd-subcontext.h"

namespace tide {

struct DetrWeights {
    struct Block {
        Attention own, cross;  // only the decoder's blocks have `cross`, which attends to the picture
        Affine own_norm, cross_norm, up, down, mlp_norm;
    };

    DetrWeights(const char * path, ggml_backend_buffer_type_t home);

    int query_count() const { return int(queries->ne[1]); }
    int class_count() const { return int(classes.weight->ne[1]); }

    WeightFile file;
    int heads;
    ResNet backbone;
    Affine projection, last_norm, classes, box[3];
    ggml_tensor * queries;
    std::vector<Block> encoder, decoder;
};

void run_detr(const DetrWeights & weights, mtmd_backends & backends, bool flash_attention, const Picture & picture,
              float * logits, float * boxes);

}  // namespace tide
