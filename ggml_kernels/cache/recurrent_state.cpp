#include "cache/recurrent_state.h"

#include <cmath>

#include "llama-memory-recurrent.h"

namespace tide {

RecurrentState::RecurrentState(llama_memory_recurrent & memory, Devices & devices)
    : memory_(memory), devices_(devices) {
    for (size_t il = 0; il < memory.s_l.size(); ++il) {
        ggml_tensor *state = memory.s_l[il], *convolution = memory.r_l[il];
        if (!state) continue;
        require(state->type == GGML_TYPE_F32 && ggml_nrows(state) == 1,
                "this model's recurrent state is not supported");
        states_.push_back({state, devices.zeros_like(state, 1)});
        convolutions_.push_back({convolution, devices.zeros_like(convolution, 1)});
        devices.holding(state).state.push_back(states_.back());
    }
    require(!states_.empty(), "the hybrid model has no recurrent layer");
}

double RecurrentState::checkpoint() {
    for (const StateLayer & layer : convolutions_) ggml_backend_tensor_copy(layer.now, layer.before);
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
