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
        std::vector<StateLayer> state, convolutions;
    };

    Devices(int threads, bool fused) : threads_(threads), fused_(fused) {}

    Share & holding(const ggml_tensor * tensor) {
        ggml_backend_dev_t device = ggml_backend_buft_get_device(ggml_backend_buffer_get_type(tensor->buffer));
        if (!device) device = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
        auto found = shares_.find(device);
        if (found == shares_.end())
            found = shares_.emplace(device, Share{Device(device, threads_, fused_), {}, {}, {}}).first;
        return found->second;
    }

    // A zeroed tensor like each of `tensors`, on the same device, that lives as long as this object. Those of a
    // device share a buffer, so that one launch can reach them all.
    std::vector<ggml_tensor *> zeros_like(const std::vector<ggml_tensor *> & tensors) {
        std::map<ggml_backend_buffer_type_t, Tensors> owners;
        std::vector<ggml_tensor *> twins;
        for (const ggml_tensor * tensor : tensors) {
            Tensors & owner =
                owners.try_emplace(ggml_backend_buffer_get_type(tensor->buffer), tensors.size()).first->second;
            twins.push_back(ggml_dup_tensor(owner.context(), tensor));
        }
        for (auto & [type, owner] : owners) {
            owner.allocate(type);
            owner.zero();
            owned_.push_back(std::move(owner));
        }
        return twins;
    }

    void reserve(const Geometry & geometry) {
        for (auto & [_, share] : shares_) share.device.ops().reserve(geometry, share.cache);
    }

    void edit(const Geometry & geometry, const std::vector<CellEdit> & edits) {
        for (auto & [_, share] : shares_) share.device.ops().edit(geometry, share.cache, edits);
    }

    // Of the states, in no particular order. The convolutions go through the same kernel, only to be copied.
    std::vector<Drift> drift() {
        std::vector<Drift> all;
        for (auto & [_, share] : shares_) {
            std::vector<StateLayer> layers = share.state;
            layers.insert(layers.end(), share.convolutions.begin(), share.convolutions.end());
            const std::vector<Drift> drifts = share.device.ops().drift(layers);
            all.insert(all.end(), drifts.begin(), drifts.begin() + share.state.size());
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
