// Loading, vocabulary and image encoding.
#include "api/model.h"

#include <algorithm>
#include <sstream>

#include "api/guard.h"
#include "api/tide.h"
#include "require.h"

using namespace tide;

namespace {

constexpr int MAX_PICTURE_SIDE = 8192;

std::vector<ggml_backend_dev_t> choose_gpus(const tide_model_options & options) {
    std::vector<ggml_backend_dev_t> gpus;
    if (options.devices && std::string(options.devices) != "none") {
        std::istringstream names(options.devices);
        for (std::string name; std::getline(names, name, ',');) {
            ggml_backend_dev_t device = ggml_backend_dev_by_name(name.c_str());
            require(device, "there is no device named '" + name + "'");
            if (ggml_backend_dev_type(device) != GGML_BACKEND_DEVICE_TYPE_CPU) gpus.push_back(device);
        }
    } else if (ggml_backend_dev_t first = options.devices ? nullptr : mtmd_select_device(true, nullptr)) {
        gpus.push_back(first);
    }
    if (options.gpu_layers == 0) gpus.clear();
    return gpus;
}

const llama_vocab * vocab_of(const tide_model * model) { return llama_model_get_vocab(model->text.get()); }

}  // namespace

tide_model * tide_model_load(const char * path, const tide_model_options * options) {
    return guard<tide_model *>(nullptr, [&] {
        require(options->threads > 0 && options->threads <= GGML_MAX_N_THREADS, "the thread count is out of range");
        auto model = std::make_unique<tide_model>();
        model->gpus = choose_gpus(*options);
        model->threads = options->threads;
        model->flash_attention = options->flash_attention;

        std::vector<ggml_backend_dev_t> devices = model->gpus;
        devices.push_back(nullptr);
        llama_model_params params = llama_model_default_params();
        params.n_gpu_layers = options->gpu_layers;
        if (options->devices || model->gpus.empty()) params.devices = devices.data();
        params.progress_callback = [](float, void *) { return true; };
        model->text.reset(llama_model_load_from_file(path, params));
        require(model->text != nullptr, "llama.cpp cannot load it");

        char name[128] = "";
        llama_model_meta_val_str(model->text.get(), "general.architecture", name, sizeof name);
        model->architecture = name;
        return model.release();
    });
}

int32_t tide_model_load_projector(tide_model * model, const char * path) {
    return guard(-1, [&] {
        require(!model->vision, "the model already has a projector");
        ggml_backend_dev_t gpu = model->gpus.empty() ? nullptr : model->gpus.front();
        ggml_backend_dev_t home = gpu ? gpu : ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
        model->projector = mtmd_model_load(path, {}, ggml_backend_dev_buffer_type(home));
        const mtmd_model * encoder = model->projector.v.get();
        require(encoder, "it holds no vision encoder");
        const int made = encoder->n_mmproj_embd(), wanted = llama_model_n_embd_inp(model->text.get());
        require(made == wanted, "it belongs to another model: it makes embeddings of width " + std::to_string(made) +
                                    ", and the model takes " + std::to_string(wanted));
        require(encoder->hparams.patch_size > 0 && encoder->hparams.n_merge > 0 && encoder->hparams.image_size > 0 &&
                    encoder->hparams.image_size <= MAX_PICTURE_SIDE,
                "its picture or patch size is out of range");

        model->backends = std::make_unique<mtmd_backends>(gpu, model->threads, encoder->max_nodes, nullptr, nullptr);
        const auto flash = model->flash_attention ? MTMD_FLASH_ATTN_TYPE_AUTO : MTMD_FLASH_ATTN_TYPE_DISABLED;
        model->vision = std::make_unique<mtmd_subcontext>(*encoder, *model->backends, mtmd_subctx_params{flash, false});
        return 0;
    });
}

void tide_model_free(tide_model * model) { delete model; }

int32_t tide_model_describe(const tide_model * model, tide_model_info * info) {
    return guard(-1, [&] {
        require(model->vision != nullptr, "the model has no projector");
        const llama_model * text = model->text.get();
        const mtmd_model & encoder = model->vision->model;
        *info = {llama_vocab_n_tokens(vocab_of(model)),
                 llama_model_n_embd_inp(text),
                 llama_model_n_ctx_train(text),
                 encoder.hparams.image_size,
                 encoder.hparams.patch_size * encoder.hparams.n_merge,
                 llama_model_is_hybrid(text),
                 !model->gpus.empty(),
                 model->architecture.c_str(),
                 PROJECTOR_TYPE_NAMES.at(encoder.proj_type).c_str(),
                 llama_model_chat_template(text, nullptr)};
        return 0;
    });
}

int32_t tide_tokenize(const tide_model * model, const char * text, int32_t size, int32_t * tokens, int32_t capacity) {
    return guard(-1, [&] {
        const int32_t count = llama_tokenize(vocab_of(model), text, size, tokens, capacity, false, false);
        require(count >= 0, "too many tokens");
        return count;
    });
}

int32_t tide_token_bytes(const tide_model * model, int32_t token, char * bytes, int32_t capacity) {
    return guard(-1, [&] {
        require(token >= 0 && token < llama_vocab_n_tokens(vocab_of(model)), "no such token");
        return std::abs(llama_token_to_piece(vocab_of(model), token, bytes, capacity, 0, true));
    });
}

int32_t tide_token_flags(const tide_model * model, uint8_t * flags) {
    return guard(-1, [&] {
        const llama_vocab * vocab = vocab_of(model);
        for (llama_token token = 0; token < llama_vocab_n_tokens(vocab); ++token) {
            const bool special =
                llama_vocab_get_attr(vocab, token) & (LLAMA_TOKEN_ATTR_CONTROL | LLAMA_TOKEN_ATTR_USER_DEFINED);
            flags[token] = special * TIDE_TOKEN_SPECIAL | llama_vocab_is_eog(vocab, token) * TIDE_TOKEN_ENDS_TURN;
        }
        return 0;
    });
}

int32_t tide_encode(tide_model * model, const uint8_t * pixels, int32_t frames, int32_t height, int32_t width,
                    float * embeddings, int32_t capacity) {
    return guard(-1, [&] {
        require(model->vision != nullptr, "the model has no projector");
        const mtmd_model & encoder = model->vision->model;
        const int side = encoder.hparams.patch_size * encoder.hparams.n_merge;
        require(frames >= 1 && frames <= encoder.n_temporal_merge(),
                "the encoder does not take that many frames at once");
        require(std::min(height, width) > 0 && std::max(height, width) <= MAX_PICTURE_SIDE && height % side == 0 &&
                    width % side == 0,
                "the picture's sides must be multiples of " + std::to_string(side));

        mtmd_image_f32_batch batch;
        batch.entries.resize(frames);
        std::vector<float> values(size_t(height) * width * 3);
        for (mtmd_image_f32 & image : batch.entries) {
            for (size_t i = 0; i < values.size(); i += 3, pixels += 3) {
                for (int c = 0; c < 3; ++c)
                    values[i + c] = (pixels[c] / 255.0f - encoder.hparams.image_mean[c]) / encoder.hparams.image_std[c];
            }
            image.set_size({width, height}, true, false);
            image.cpy_buf(values);
        }
        const int count = encoder.n_output_tokens(&batch.entries.front());
        require(count <= capacity, "the picture makes more tokens than expected");

        std::vector<float> output(size_t(count) * encoder.n_mmproj_embd());
        const std::lock_guard<std::mutex> lock(model->encoding);
        require(model->vision->encode_batch(model->threads, &batch, output), "the vision encoder failed");
        std::copy(output.begin(), output.end(), embeddings);
        return count;
    });
}
