#include "encoders/weight_file.h"

#include <sys/mman.h>

#include "ops/tensors.h"

namespace tide {

WeightFile::WeightFile(const char * path, const char * kind, ggml_backend_buffer_type_t home) : kind_(kind) {
    ggml_context * context = nullptr;
    file_.reset(gguf_init_from_file(path, {true, &context}));
    require(file_ != nullptr, "it cannot be read as GGUF");
    tensors_.reset(context);
    llama_file opened(path, "rb");
    mapping_ = std::make_unique<llama_mmap>(&opened, 0);
    char * bytes = static_cast<char *>(mapping_->addr());

    const bool stays_mapped = home == ggml_backend_cpu_buffer_type();
    buffer_.reset(stays_mapped ? ggml_backend_cpu_buffer_from_ptr(bytes, mapping_->size())
                               : ggml_backend_alloc_ctx_tensors_from_buft(context, home));
    require(buffer_ != nullptr, "out of memory");
    ggml_backend_buffer_set_usage(buffer_.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    for (int64_t i = 0; i < gguf_get_n_tensors(file_.get()); ++i) {
        ggml_tensor * one = tensor(gguf_get_tensor_name(file_.get(), i));
        const size_t offset = gguf_get_data_offset(file_.get()) + gguf_get_tensor_offset(file_.get(), i);
        require(offset + ggml_nbytes(one) <= mapping_->size(), "the file is cut short");
        if (stays_mapped) {
            ggml_backend_tensor_alloc(buffer_.get(), one, bytes + offset);
        } else {
            ggml_backend_tensor_set(one, bytes + offset, 0, ggml_nbytes(one));
        }
    }
    if (!stays_mapped) mapping_.reset();
}

void WeightFile::rest() const {
    if (mapping_) madvise(mapping_->addr(), mapping_->size(), MADV_DONTNEED);
}

int WeightFile::number(const char * key) const {
    const int64_t index = gguf_find_key(file_.get(), key);
    require(index >= 0 && gguf_get_kv_type(file_.get(), index) == GGUF_TYPE_UINT32,
            "it is not " + kind_ + ": it has no " + key);
    const uint32_t value = gguf_get_val_u32(file_.get(), index);
    require(value >= 1 && value <= 128, std::string("its ") + key + " is out of range");
    return int(value);
}

ggml_tensor * WeightFile::tensor(const std::string & name) const {
    require(has(name), "it has no tensor " + name);
    return ggml_get_tensor(tensors_.get(), name.c_str());
}

Affine WeightFile::affine(const std::string & name) const {
    return {tensor(name + ".weight"), has(name + ".bias") ? tensor(name + ".bias") : nullptr};
}

}  // namespace tide
