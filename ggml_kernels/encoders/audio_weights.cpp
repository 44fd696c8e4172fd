#include "encoders/audio_weights.h"

#include <string>

#include "ops/tensors.h"

namespace tide {

AudioWeights::AudioWeights(const mtmd_model & loaded)
    : conv1{loaded.conv1d_1_w, loaded.conv1d_1_b},
      conv2{loaded.conv1d_2_w, loaded.conv1d_2_b},
      last_norm{loaded.post_ln_w, loaded.post_ln_b},
      positions(loaded.position_embeddings),
      heads(loaded.hparams.n_head),
      pool(2),
      projector{{loaded.mm_fc_w, loaded.mm_fc_b}} {
    require(positions && last_norm.weight && heads > 0, "its audio encoder is incomplete");
    for (const mtmd_layer & l : loaded.layers) {
        require(l.ln_1_w && l.q_w && l.k_w && l.v_w && l.o_w && l.ln_2_w && l.ff_up_w && l.ff_down_w,
                "its audio encoder is incomplete");
        layers.push_back({{l.ln_1_w, l.ln_1_b},
                          {l.q_w, l.q_b},
                          {l.k_w, l.k_b},
                          {l.v_w, l.v_b},
                          {l.o_w, l.o_b},
                          {l.ln_2_w, l.ln_2_b},
                          {l.ff_up_w, l.ff_up_b},
                          {l.ff_down_w, l.ff_down_b}});
    }
}

AudioWeights::AudioWeights(const char * path, ggml_backend_buffer_type_t home)
    : streams(true), file_(std::make_unique<WeightFile>(path, "MiniCPM-o's audio encoder", home)) {
    heads = file_->number("encoder_attention_heads");
    pool = file_->number("audio_pool_step");
    const auto affine = [&](const std::string & name) { return file_->affine(name); };
    conv1 = affine("encoder.conv1");
    conv2 = affine("encoder.conv2");
    last_norm = affine("encoder.ln_post");
    positions = file_->tensor("encoder.positional_embedding");
    projector = {affine("audio_projector.linear1"), affine("audio_projector.linear2")};
    for (int il = 0, count = file_->number("encoder_layers"); il < count; ++il) {
        const auto part = [&](const char * name) {
            return affine("encoder.blocks." + std::to_string(il) + "." + name);
        };
        layers.push_back({part("attn_ln"), part("attn.query"), part("attn.key"), part("attn.value"), part("attn.out"),
                          part("mlp_ln"), part("mlp.0"), part("mlp.2")});
    }
}

}  // namespace tide
