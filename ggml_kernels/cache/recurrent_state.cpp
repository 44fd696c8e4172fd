#include "cache/recurrent_state.h"

#include <cmath>

#include "llama-memory-recurrent.h"

namespace tide {

RecurrentState::RecurrentState(llama_memory_recurrent & memory, Devices & devices)
    : memory_(memory), devices_(devices) {
    std::vector<ggml_tensor *> both;
    for (size_t il = 0; il < memory.s_l.size(); ++il) {
        if (memory.s_l[il]) both.insert(both.end(), {memory.s_l[il], memory.r_l[il]});
    }
    require(!both.empty(), "the hybrid model has no recurrent layer");
    for (const ggml_tensor * tensor : both) {
        require(tensor->type == GGML_TYPE_F32 && ggml_nrows(tensor) == 1,
                "this model's recurrent state is not supported");
    }
    const std::vector<ggml_tensor *> checkpoints = devices.zeros_like(both);
    for (size_t i = 0; i < both.size(); i += 2) {
        Devices::Share & share = devices.holding(both[i]);
        share.state.push_back(states_.emplace_back(StateLayer{both[i], checkpoints[i]}));
        share.convolutions.push_back(convolutions_.emplace_back(StateLayer{both[i + 1], checkpoints[i + 1]}));
    }
}

double RecurrentState::checkpoint() {
    double total = 0;
    for (const Drift & layer : devices_.drift()) total += layer.size > 0 ? std::sqrt(layer.change / layer.size) : 1.0;
    return total / layers();
}

void RecurrentState::restore() {
    for (const auto * group : {&states_, &convolutions_}) {
        for (const StateLayer & layer : *group) ggml_backend_tensor_copy(layer.before, layer.now);
    }
}

int64_t RecurrentState::transfer(int layer, const Transfer & transfer) {
    require(layer >= 0 && layer < layers(), "no such recurrent layer");
    if (transfer.inward) transfer.whole({states_[layer].now, convolutions_[layer].now});
    return transfer.whole({states_[layer].before, convolutions_[layer].before});
}

void RecurrentState::set_position(int32_t position) { memory_.cells.front().pos = position; }

void RecurrentState::read(int layer, float * values) const {
    require(layer >= 0 && layer < layers(), "no such recurrent layer");
    ggml_backend_tensor_get(states_[layer].now, values, 0, ggml_nbytes(states_[layer].now));
}

}  // namespace tide
