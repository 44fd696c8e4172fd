// The calls that the patched ggml CPU back end makes, and the switch behind them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "ggml.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ggml_compute_params;

#pragma GCC visibility push(hidden)

// Bytes of shared work buffer that `tide_cpu_compute` needs for `op`; 0 if it would decline.
size_t tide_cpu_work_size(const struct ggml_tensor * op, int n_threads);

// Called by every thread of the graph. Returns false, on all of them, to leave `op` to upstream.
bool tide_cpu_compute(const struct ggml_compute_params * params, struct ggml_tensor * op);

// Called by every thread of the graph. Runs a node with some that follow it, and returns how many
// followed; or runs nothing, and returns 0.
int tide_cpu_fuse(const struct ggml_compute_params * params, const struct ggml_cgraph * graph, int node);

// Called by every thread of the graph. Returns `compute(params, node)`, or -1 if an assertion failed in it.
int tide_cpu_guard(int (*compute)(struct ggml_compute_params *, int), struct ggml_compute_params * params,
                   const struct ggml_tensor * op, int node);

// Whether this build has kernels for its CPU and they are switched on.
bool tide_cpu_enabled(void);

// Whether our matrix product can read weights of this type.
bool tide_cpu_reads(enum ggml_type type);

// Precondition: no graph is running.
void tide_cpu_enable(bool enabled);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
