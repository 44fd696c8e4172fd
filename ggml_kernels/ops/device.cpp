#include "ops/device.h"

#include "ggml-cpu.h"
#include "gpu/launcher.h"
#include "ops/sample.h"

namespace tide {
namespace {

std::unique_ptr<Launcher> launcher_for(ggml_backend_dev_t device) {
    const std::string family = ggml_backend_reg_name(ggml_backend_dev_backend_reg(device));
#ifdef TIDE_CUDA
    if (family == "CUDA") return cuda_launcher();
#endif
#ifdef TIDE_METAL
    if (family == "MTL") return metal_launcher();
#endif
    throw std::runtime_error("there is none for " + family);
}

}  // namespace

Choice fused_if_sound(ggml_backend_t backend, const std::function<std::unique_ptr<Ops>()> & make_fused) {
    try {
        std::unique_ptr<Ops> fused = make_fused();
        compare_with_graph(backend, *fused);
        return {std::move(fused), "fused"};
    } catch (const std::exception & error) {
        return {graph_ops(backend), std::string("graph; the fused kernel is not used: ") + error.what()};
    }
}

Device::Device(ggml_backend_dev_t device, int threads, bool fused) : backend_(ggml_backend_dev_init(device, nullptr)) {
    ggml_backend_t backend = backend_.get();
    require(backend, std::string("cannot start ") + ggml_backend_dev_name(device));
    const bool is_cpu = ggml_backend_is_cpu(backend);
    if (is_cpu) ggml_backend_cpu_set_n_threads(backend, threads);

    if (!fused) {
        choice_ = {graph_ops(backend), "graph; our kernels are switched off"};
    } else if (is_cpu) {
        choice_ = {cpu_ops(backend), "fused"};
    } else {
        choice_ = fused_if_sound(backend, [&] { return gpu_ops(backend, launcher_for(device)); });
    }
}

}  // namespace tide
