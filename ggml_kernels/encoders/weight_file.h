// The tensors of a GGUF file that neither llama.cpp nor mtmd can load.
#pragma once

#include <memory>
#include <string>

#include "ggml-cpp.h"
#include "llama-mmap.h"

namespace tide {

struct Affine {
    ggml_tensor *weight = nullptr, *bias = nullptr;

    ggml_tensor * biased(ggml_context * ctx, ggml_tensor * x) const { return bias ? ggml_add(ctx, x, bias) : x; }

    ggml_tensor * linear(ggml_context * ctx, ggml_tensor * x) const {
        return biased(ctx, ggml_mul_mat(ctx, weight, x));
    }

    ggml_tensor * norm(ggml_context * ctx, ggml_tensor * x, float epsilon) const {
        return biased(ctx, ggml_mul(ctx, ggml_norm(ctx, x, epsilon), weight));
    }
};

// On the CPU the file stays mapped, so rows that are never read take no memory.
class WeightFile {
  public:
    // `kind` says what the file should be, for errors.
    WeightFile(const char * path, const char * kind, ggml_backend_buffer_type_t home);

    // A small count, such as of heads or layers.
    int number(const char * key) const;
    bool has(const std::string & name) const { return ggml_get_tensor(tensors_.get(), name.c_str()) != nullptr; }
    ggml_tensor * tensor(const std::string & name) const;
    Affine affine(const std::string & name) const;
    // Gives the mapped pages back to the system, which reads them in again when they are next used.
    void rest() const;

  private:
    std::string kind_;
    std::unique_ptr<llama_mmap> mapping_;
    gguf_context_ptr file_;
    ggml_context_ptr tensors_;
    ggml_backend_buffer_ptr buffer_;
};

}  // namespace tide
