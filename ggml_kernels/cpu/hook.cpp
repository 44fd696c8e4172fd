#include <atomic>

#include "ggml-impl.h"
#include "kernels.h"
#include "tide-cpu-hook.h"

#ifdef TIDE_CPU_KERNELS

#include "chunks.h"

using namespace tide::cpu;

static std::atomic<bool> g_enabled{true};

bool tide_cpu_enabled() { return g_enabled.load(std::memory_order_relaxed); }
void tide_cpu_enable(bool enabled) { g_enabled = enabled; }
bool tide_cpu_reads(ggml_type type) { return is_readable(type); }

size_t tide_cpu_work_size(const ggml_tensor * op, int n_threads) {
    if (!tide_cpu_enabled() || ggml_is_empty(op)) return 0;
    switch (op->op) {
        case GGML_OP_MUL_MAT: return matmul_work_size(op, n_threads);
        case GGML_OP_FLASH_ATTN_EXT: {
            const size_t size = encoder_attention_work_size(op, n_threads);
            return size ? size : attention_work_size(op, n_threads);
        }
        default: return 0;
    }
}

static bool has_room(const ggml_compute_params & params, const ggml_tensor * op) {
    const size_t needed = tide_cpu_work_size(op, params.nth);
    return needed > 0 && needed <= params.wsize;
}

bool tide_cpu_compute(const ggml_compute_params * params, ggml_tensor * op) {
    if (params->use_ref || !tide_cpu_enabled()) return false;
    if (op->op == GGML_OP_CPY && is_cast_to_f16(op)) return cast_to_f16(*params, op), true;
    if (!has_room(*params, op)) return false;
    if (op->op == GGML_OP_MUL_MAT) return matmul(*params, op, {op}), true;
    (encoder_attention_work_size(op, params->nth) ? encoder_attention : attention)(*params, op);
    return true;
}

int tide_cpu_fuse(const ggml_compute_params * params, const ggml_cgraph * graph, int node) {
    const ggml_tensor * op = graph->nodes[node];
    if (op->op == GGML_OP_MUL_MAT && has_room(*params, op)) return fused_matmul(*params, graph, node);
    return op->op == GGML_OP_NORM && tide_cpu_enabled() ? fused_norm(*params, graph, node) : 0;
}

#else

bool tide_cpu_enabled() { return false; }
void tide_cpu_enable(bool) {}
bool tide_cpu_reads(ggml_type) { return false; }
size_t tide_cpu_work_size(const ggml_tensor *, int) { return 0; }
bool tide_cpu_compute(const ggml_compute_params *, ggml_tensor *) { return false; }
int tide_cpu_fuse(const ggml_compute_params *, const ggml_cgraph *, int) { return 0; }

#endif
