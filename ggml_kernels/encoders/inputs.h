// The inputs of a graph that is being built, with the values that they get once it has its memory.
#pragma once

#include <functional>
#include <type_traits>
#include <vector>

#include "ops/tensors.h"

namespace tide {

class Inputs {
  public:
    explicit Inputs(ggml_context * ctx) : ctx_(ctx) {}

    // A matrix of floats or 32-bit integers, with rows of `width`.
    template <typename T> ggml_tensor * add(std::vector<T> values, int64_t width) {
        const ggml_type type = std::is_same_v<T, float> ? GGML_TYPE_F32 : GGML_TYPE_I32;
        ggml_tensor * tensor = ggml_new_tensor_2d(ctx_, type, width, int64_t(values.size()) / width);
        ggml_set_input(tensor);
        uploads_.push_back([tensor, values = std::move(values)] { upload(tensor, values); });
        return tensor;
    }

    ggml_tensor * add_indices(std::vector<int32_t> indices) {
        const int64_t count = int64_t(indices.size());
        return add(std::move(indices), count);
    }

    void upload_all() const {
        for (const auto & one : uploads_) one();
    }

  private:
    ggml_context * ctx_;
    std::vector<std::function<void()>> uploads_;
};

}  // namespace tide
