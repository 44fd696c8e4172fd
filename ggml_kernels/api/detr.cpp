// Finding objects in a picture.
#include "encoders/detr.h"

#include "api/side_model.h"

using namespace tide;

struct tide_detr : SideModel<DetrWeights> {
    using SideModel::SideModel;
};

tide_detr * tide_detr_load(const char * path, const tide_model_options * options, tide_detr_info * info) {
    return guard<tide_detr *>(nullptr, [&] {
        auto detr = std::make_unique<tide_detr>(path, *options);
        *info = {detr->weights().query_count(), detr->weights().class_count()};
        return adopt(std::move(detr));
    });
}

void tide_detr_free(tide_detr * detr) { dispose(detr); }

int32_t tide_detr_detect(tide_detr * detr, const uint8_t * rgb, int32_t height, int32_t width, float * logits,
                         float * boxes) {
    return guard(-1, [&] { return detr->run(run_detr, Picture{rgb, height, width}, logits, boxes); });
}
