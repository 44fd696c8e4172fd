// Loading the projector, and turning pictures into embeddings.
#include <algorithm>

#include "api/guard.h"
#include "api/model.h"
#include "api/tide.h"
#include "encoders/tile.h"
#include "ggml-cpu.h"

using namespace tide;

namespace {

constexpr int MAX_PICTURE_SIDE = 8192;

void check_picture(const tide_model & model, int height, int width) {
    require(model.vision != nullptr, "the model has no projector");
    const int side = token_side(model.vision->model);
    require(std::min(height, width) > 0 && std::max(height, width) <= MAX_PICTURE_SIDE && height % side == 0 &&
                width % side == 0,
            "the picture's sides must be multiples of " + std::to_string(side));
}

}  // namespace

int32_t tide_model_load_projector(tide_model * model, const char * path) {
    return guard(-1, [&] {
        require(!model->vision, "the model already has a projector");
        ggml_backend_dev_t gpu = model->gpus.empty() ? nullptr : model->gpus.front();
        ggml_backend_dev_t home = gpu ? gpu : ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
        model->projector = mtmd_model_load(path, {}, ggml_backend_dev_buffer_type(home));
        const mtmd_model * encoder = model->projector.v.get();
        require(encoder, "it holds no vision encoder");
        check_width(*model, encoder->n_mmproj_embd());
        require(token_side(*encoder) > 0 && encoder->hparams.image_size > 0 &&
                    encoder->hparams.image_size <= MAX_PICTURE_SIDE,
                "its picture or patch size is out of range");

        model->backends = std::make_unique<mtmd_backends>(gpu, model->threads, encoder->max_nodes, nullptr, nullptr);
        ggml_backend_cpu_set_n_threads(model->backends->backend_cpu, model->threads);
        ggml_backend_cpu_set_abort_callback(model->backends->backend_cpu, is_interrupted, nullptr);
        const auto flash = model->flash_attention ? MTMD_FLASH_ATTN_TYPE_AUTO : MTMD_FLASH_ATTN_TYPE_DISABLED;
        // SmolVLM2's tile builds its own graph, so the warm-up must have settled on flash attention by then.
        const bool warm_up = encoder->proj_type == PROJECTOR_TYPE_IDEFICS3;
        model->vision =
            std::make_unique<mtmd_subcontext>(*encoder, *model->backends, mtmd_subctx_params{flash, warm_up});
        if (const mtmd_model * audio = model->projector.a.get(); audio && audio->proj_type == PROJECTOR_TYPE_QWEN2A) {
            check_width(*model, audio->n_mmproj_embd());
            model->audio = std::make_unique<AudioWeights>(*audio);
        }
        return 0;
    });
}

int32_t tide_encode(tide_model * model, const uint8_t * pixels, int32_t frames, int32_t height, int32_t width,
                    float * embeddings, int32_t capacity) {
    return guard(-1, [&] {
        check_picture(*model, height, width);
        const mtmd_model & encoder = model->vision->model;
        require(frames >= 1 && frames <= encoder.n_temporal_merge(),
                "the encoder does not take that many frames at once");
        check_workers(model, model->threads);
        const std::lock_guard<std::mutex> lock(model->computing);
        if (encoder.proj_type == PROJECTOR_TYPE_IDEFICS3) {
            const int count = height / token_side(encoder) * (width / token_side(encoder));
            require(count <= capacity, "the picture makes more tokens than expected");
            return encode_tile(*model->vision, pixels, height, width, embeddings), count;
        }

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
        require(model->vision->encode_batch(model->threads, &batch, output), "the vision encoder failed");
        std::copy(output.begin(), output.end(), embeddings);
        return count;
    });
}
