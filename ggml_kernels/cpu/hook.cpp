#include <atomic>

#include "kernels.h"
#include "tide-cpu-hook.h"

#ifdef TIDE_CPU_KERNELS

static std::atomic<bool> g_enabled{true};

bool tide_cpu_enabled() { return g_enabled.load(std::memory_order_relaxed); }
void tide_cpu_enable(bool enabled) { g_enabled = enabled; }

size_t tide_cpu_work_size(const ggml_tensor * op, int n_threads) {
    if (!tide_cpu_enabled() || ggml_is_empty(op)) return 0;
    switch (op->op) {
        case GGML_OP_MUL_MAT: return tide::cpu::matmul_work_size(op, n_threads);
        case GGML_OP_FLASH_ATTN_EXT: return tide::cpu::attention_work_size(op, n_threads);
        default: return 0;
    }
}

bool tide_cpu_compute(const ggml_compute_params * params, ggml_tensor * op) {
    const size_t needed = params->use_ref ? 0 : tide_cpu_work_size(op, params->nth);
    if (needed == 0 || needed > params->wsize) return false;
    (op->op == GGML_OP_MUL_MAT ? tide::cpu::matmul : tide::cpu::attention)(*params, op);
    return true;
}

#else

bool tide_cpu_enabled() { return false; }
void tide_cpu_enable(bool) {}
size_t tide_cpu_work_size(const ggml_tensor *, int) { return 0; }
bool tide_cpu_compute(const ggml_compute_params *, ggml_tensor *) { return false; }

#endif
