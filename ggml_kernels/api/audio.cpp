// Turning sound into embeddings.
#include "encoders/audio.h"

#include "api/guard.h"
#include "api/model.h"
#include "api/tide.h"

using namespace tide;

struct tide_audio {
    tide_model & model;
    AudioEncoder encoder;
};

int32_t tide_model_load_audio(tide_model * model, const char * path) {
    return guard(-1, [&] {
        require(model->vision && !model->audio, "the model already has an audio encoder");
        auto audio =
            std::make_unique<AudioWeights>(path, ggml_backend_get_default_buffer_type(model->backends->backend));
        check_width(*model, audio->output_width());
        model->audio = std::move(audio);
        return 0;
    });
}

tide_audio * tide_audio_new(tide_model * model) {
    return guard<tide_audio *>(nullptr, [&] {
        require(model->audio != nullptr, "the model has no audio encoder");
        return adopt(
            std::unique_ptr<tide_audio>(new tide_audio{*model, AudioEncoder(*model->audio, *model->backends)}));
    });
}

void tide_audio_free(tide_audio * audio) { dispose(audio); }

int32_t tide_audio_encode(tide_audio * audio, const float * mel, int32_t frames, int32_t past, float * embeddings,
                          int32_t capacity) {
    return guard(-1, [&] {
        require(audio->encoder.tokens(frames) <= capacity, "the sound makes more tokens than expected");
        check_workers(&audio->model, audio->model.threads);
        const std::lock_guard<std::mutex> lock(audio->model.computing);
        audio->encoder.encode(mel, frames, past, embeddings);
        return audio->encoder.tokens(frames);
    });
}
