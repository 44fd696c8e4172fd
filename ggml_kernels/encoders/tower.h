// One of SigLIP's two towers, which turn a picture and a text into vectors that can be compared.
#pragma once

#include <vector>

#include "encoders/attention.h"
#include "mtmd-subcontext.h"

namespace tide {

struct TowerWeights {
    struct Block {
        Affine attention_norm;
        Attention attention;
        Affine mlp_norm, up, down;
    };

    TowerWeights(const char * path, ggml_backend_buffer_type_t home);

    int width() const { return int(positions->ne[0]); }
    int length() const { return int(positions->ne[1]); }  // in patches or tokens
    int patch_values() const { return probe ? int(input.weight->ne[0]) : 0; }

    WeightFile file;
    int heads;
    Affine input, last_norm;  // `input` projects a patch, or holds a row for each token
    ggml_tensor * positions;
    std::vector<Block> blocks;

    // The picture tower ends in one query, `probe`, that attends to all patches. The text tower
    // projects its last token, and of `head` it has only `attention.out`.
    ggml_tensor * probe = nullptr;
    Block head;
};

// `input` is [length][patch_values] floats for the picture tower, and [length] tokens for the other.
void run_tower(const TowerWeights & weights, mtmd_backends & backends, bool flash_attention, const void * input,
               float * vector);

}  // namespace tide
