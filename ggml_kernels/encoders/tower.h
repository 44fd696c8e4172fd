// A transformer encoder: either of SigLIP's two towers, a sentence BERT, or a RoBERTa that marks answers.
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
    int length() const { return int(positions->ne[1]); }  // in patches or tokens; for BERT, the most
    int patch_values() const { return probe ? int(input.weight->ne[0]) : 0; }

    WeightFile file;
    bool is_bert;
    int heads;
    Affine input;  // projects a patch, or holds a row for each token
    Affine norm;   // BERT's comes before the blocks, and SigLIP's after them
    ggml_tensor * positions;
    std::vector<Block> blocks;

    // The picture tower ends in one query, `probe`, that attends to all patches. The text tower
    // projects its last token, and of `head` it has only `attention.out`. BERT takes the mean.
    ggml_tensor * probe = nullptr;
    Block head;
    Affine spans;  // RoBERTa gives each token two logits: that an answer starts there, and that it ends
};

// `input` is [length][patch_values] floats for the picture tower, and [length] tokens for the others.
// `values` gets [length][2] floats from RoBERTa, and [width] from the others.
void run_tower(const TowerWeights & weights, mtmd_backends & backends, bool flash_attention, const void * input,
               int length, float * values);

}  // namespace tide
