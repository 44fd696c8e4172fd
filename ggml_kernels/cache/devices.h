// Layers grouped by the device that holds them.
#pragma once

#include <map>
#include <vector>

#include "ops/device.h"
#include "ops/tensors.h"

namespace tide {

class Devices {
  public:
    struct Share {
        Device device;
        std::vector<CacheLayer> cache;
        std::vector<StateLayer> state;
    };

    Devices(int threads, bool fused) : threads_(threads), fused_(fused) {}

    Share & holding(const ggml_tensor * tensor) {
        ggml_backend_dev_t device = ggml_backend_buft_get_device(ggml_backend_buffer_get_type(tensor->buffer));
        if (!device) device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
        auto found = shares_.find(device);
        if (found == shares_.end())
            found = shares_.emplace(device, Share{Device(device, threads_, fused_), {}, {}}).first;
        return found->second;
    }

    // A zeroed tensor like `tensor`, on the same device, that lives as long as this object.
    ggml_tensor * zeros_like(const ggml_tensor * tensor, int64_t rows) {
        Tensors & owner = owned_.emplace_back(1);
        ggml_tensor * twin = ggml_new_tensor_2d(owner.context(), tensor->type, tensor->ne[0], rows);
        owner.allocate(ggml_backend_buffer_get_type(tensor->buffer));
        owner.zero();
        return twin;
    }

    void edit(const Geometry & geometry, const std::vector<CellEdit> & edits) {
        for (auto & [_, share] : shares_) share.device.ops().edit(geometry, share.cache, edits);
    }

    // In no particular order.
    std::vector<Drift> drift() {
        std::vector<Drift> all;
        for (auto & [_, share] : shares_) {
            for (const Drift & layer : share.device.ops().drift(share.state)) all.push_back(layer);
        }
        return all;
    }

  private:
    int threads_;
    bool fused_;
    std::map<ggml_backend_dev_t, Share> shares_;
    std::vector<Tensors> owned_;
};

}  // namespace tide
