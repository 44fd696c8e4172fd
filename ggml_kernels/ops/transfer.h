// Copies stored bytes between tensors and the caller's buffer, for saving and restoring.
#pragma once

#include <cstring>
#include <vector>

#include "ops/tensors.h"

namespace tide {

// Each call returns the size that the buffer must have, and with a null buffer does nothing else.
struct Transfer {
    bool inward;  // from the buffer to the tensors
    void * bytes;
    int64_t size;

    int64_t whole(const std::vector<ggml_tensor *> & tensors) const {
        int64_t needed = 0;
        for (const ggml_tensor * tensor : tensors) needed += ggml_nbytes(tensor);
        if (!is_wanted(needed)) return needed;
        char * next = static_cast<char *>(bytes);
        for (ggml_tensor * tensor : tensors) {
            inward ? ggml_backend_tensor_set(tensor, next, 0, ggml_nbytes(tensor))
                   : ggml_backend_tensor_get(tensor, next, 0, ggml_nbytes(tensor));
            next += ggml_nbytes(tensor);
        }
        return needed;
    }

    // The buffer holds one row for each of `indices`, also if the tensor is stored `transposed`.
    int64_t rows(ggml_tensor * tensor, const std::vector<int32_t> & indices, bool transposed) const {
        const int64_t needed = indices.size() * tensor->nb[1];
        if (!is_wanted(needed)) return needed;
        std::vector<char> stored = download<char>(tensor);
        const size_t run = tensor->nb[transposed ? 0 : 1], runs = tensor->nb[1] / run;
        char * next = static_cast<char *>(bytes);
        for (int32_t index : indices) {
            for (size_t i = 0; i < runs; ++i, next += run) {
                char * place = stored.data() + (i * tensor->ne[1] + index) * run;
                inward ? std::memcpy(place, next, run) : std::memcpy(next, place, run);
            }
        }
        if (inward) upload(tensor, stored);
        return needed;
    }

  private:
    bool is_wanted(int64_t needed) const {
        require(!bytes || size == needed,
                "it holds " + std::to_string(size) + " bytes where this cache has " + std::to_string(needed));
        return bytes != nullptr;
    }
};

}  // namespace tide
