// Turning a picture or a text into a vector, for the archive's index, and marking an answer in a text.
#include "encoders/tower.h"

#include <algorithm>

#include "api/side_model.h"

using namespace tide;

struct tide_tower : SideModel<TowerWeights> {
    using SideModel::SideModel;
};

tide_tower * tide_tower_load(const char * path, const tide_model_options * options, tide_tower_info * info) {
    return guard<tide_tower *>(nullptr, [&] {
        auto tower = std::make_unique<tide_tower>(path, *options);
        *info = {tower->weights().width(), tower->weights().length(), tower->weights().patch_values()};
        return adopt(std::move(tower));
    });
}

void tide_tower_free(tide_tower * tower) { dispose(tower); }

void tide_tower_rest(const tide_tower * tower) { tower->weights().file.rest(); }

int32_t tide_tower_picture(tide_tower * tower, const float * patches, float * vector) {
    return guard(-1, [&] {
        require(tower->weights().probe, "it is the text tower");
        return tower->run(run_tower, patches, tower->weights().length(), vector);
    });
}

static int32_t run_on_tokens(tide_tower * tower, bool for_spans, const int32_t * tokens, int32_t count,
                             float * values) {
    return guard(-1, [&] {
        const TowerWeights & weights = tower->weights();
        require(!weights.probe && for_spans == bool(weights.spans.weight), "it is another kind of tower");
        require(count > 0 && count <= weights.length(), "the count of tokens is out of range");
        const auto is_known = [&](int32_t token) { return token >= 0 && token < weights.input.weight->ne[1]; };
        require(std::all_of(tokens, tokens + count, is_known), "no such token");
        return tower->run(run_tower, tokens, count, values);
    });
}

int32_t tide_tower_text(tide_tower * tower, const int32_t * tokens, int32_t count, float * vector) {
    return run_on_tokens(tower, false, tokens, count, vector);
}

int32_t tide_tower_spans(tide_tower * tower, const int32_t * tokens, int32_t count, float * logits) {
    return run_on_tokens(tower, true, tokens, count, logits);
}
