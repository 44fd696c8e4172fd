// A device that holds part of a cache, with the best form of the operations that works on it.
#pragma once

#include <functional>
#include <string>

#include "ggml-cpp.h"
#include "ops/ops.h"

namespace tide {

struct Choice {
    std::unique_ptr<Ops> ops;
    std::string status;
};

// What `make_fused` returns if it loads and agrees with the graph form; otherwise the graph form.
Choice fused_if_sound(ggml_backend_t backend, const std::function<std::unique_ptr<Ops>()> & make_fused);

class Device {
  public:
    Device(ggml_backend_dev_t device, int threads, bool fused);

    Ops & ops() const { return *choice_.ops; }
    const std::string & status() const { return choice_.status; }

  private:
    ggml_backend_ptr backend_;
    Choice choice_;
};

}  // namespace tide
