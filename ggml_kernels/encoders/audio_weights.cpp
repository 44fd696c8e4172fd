#include "encoders/audio_weights.h"

#include <fstream>
#include <string>

#include "ops/tensors.h"

namespace tide {
namespace {

int number(const gguf_context * file, const char * key) {
    const int64_t index = gguf_find_key(file, key);
    require(index >= 0 && gguf_get_kv_type(file, index) == GGUF_TYPE_UINT32,
            std::string("it is not MiniCPM-o's audio encoder: it has no ") + key);
    const uint32_t value = gguf_get_val_u32(file, index);
    require(value >= 1 && value <= 128, std::string("its ") + key + " is out of range");
    return int(value);
}

void read_tensors(const char * path, const gguf_context * file, ggml_context * tensors) {
    std::ifstream data(path, std::ios::binary);
    std::vector<char> bytes;
    for (int64_t i = 0; i < gguf_get_n_tensors(file); ++i) {
        ggml_tensor * tensor = ggml_get_tensor(tensors, gguf_get_tensor_name(file, i));
        bytes.resize(ggml_nbytes(tensor));
        data.seekg(gguf_get_data_offset(file) + gguf_get_tensor_offset(file, i));
        require(bool(data.read(bytes.data(), bytes.size())), "the file is cut short");
        upload(tensor, bytes);
    }
}

}  // namespace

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

AudioWeights::AudioWeights(const char * path, ggml_backend_buffer_type_t home) : streams(true) {
    ggml_context * context = nullptr;
    const gguf_context_ptr file(gguf_init_from_file(path, {true, &context}));
    require(file != nullptr, "it cannot be read as GGUF");
    tensors_.reset(context);
    heads = number(file.get(), "encoder_attention_heads");
    pool = number(file.get(), "audio_pool_step");

    const auto tensor = [&](const std::string & name) {
        ggml_tensor * found = ggml_get_tensor(context, name.c_str());
        require(found, "it has no tensor " + name);
        return found;
    };
    const auto affine = [&](const std::string & name) {
        return Affine{tensor(name + ".weight"), ggml_get_tensor(context, (name + ".bias").c_str())};
    };
    conv1 = affine("encoder.conv1");
    conv2 = affine("encoder.conv2");
    last_norm = affine("encoder.ln_post");
    positions = tensor("encoder.positional_embedding");
    projector = {affine("audio_projector.linear1"), affine("audio_projector.linear2")};
    for (int il = 0, count = number(file.get(), "encoder_layers"); il < count; ++il) {
        const auto part = [&](const char * name) {
            return affine("encoder.blocks." + std::to_string(il) + "." + name);
        };
        layers.push_back({part("attn_ln"), part("attn.query"), part("attn.key"), part("attn.value"), part("attn.out"),
                          part("mlp_ln"), part("mlp.0"), part("mlp.2")});
    }

    buffer_.reset(ggml_backend_alloc_ctx_tensors_from_buft(context, home));
    require(buffer_ != nullptr, "out of memory");
    ggml_backend_buffer_set_usage(buffer_.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    read_tensors(path, file.get(), context);
}

}  // namespace tide
