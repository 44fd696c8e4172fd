// Turning a picture or a text into a vector, for the archive's index.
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

int32_t tide_tower_text(tide_tower * tower, const int32_t * tokens, int32_t count, float * vector) {
    return guard(-1, [&] {
        const TowerWeights & weights = tower->weights();
        require(!weights.probe, "it is the picture tower");
        require(count > 0 && count <= weights.length(), "the count of tokens is out of range");
        const auto is_known = [&](int32_t token) { return token >= 0 && token < weights.input.weight->ne[1]; };
        require(std::all_of(tokens, tokens + count, is_known), "no such token");
        return tower->run(run_tower, tokens, count, vector);
    });
}
