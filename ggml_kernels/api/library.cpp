// Start-up, logging, errors and devices.
#include <atomic>
#include <cstdio>
#include <cstring>
#include <mutex>

#if defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#include "api/guard.h"
#include "api/tide.h"
#include "llama.h"
#include "mtmd.h"
#include "ops/device.h"
#include "require.h"
#include "tide-cpu-hook.h"
#include "whisper.h"

namespace tide {
namespace {

std::atomic<bool> g_verbose{false}, g_own_kernels{true};
thread_local const volatile bool * t_interrupted = nullptr;
thread_local std::string t_logged, t_error, t_text;

void on_log(ggml_log_level level, const char * text, void *) {
    if (g_verbose) std::fputs(text, stderr);
    if (level == GGML_LOG_LEVEL_ERROR && t_logged.empty()) t_logged = text;
}

// A failed GGML_ASSERT calls this and would abort if it returned. While a graph is built, the exception
// reaches `guard`. While one is computed, it reaches tide_cpu_guard.
void on_abort(const char * message) {
    // It begins with the path and line of the source, on the machine that built it.
    const char * cause = std::strstr(message, ": ");
    throw std::runtime_error(std::string(TIDE_FAILED_CHECK ": ") + (cause ? cause + 2 : message));
}

}  // namespace

void begin_call() {
    static std::once_flag started;
    std::call_once(started, [] {
        llama_log_set(on_log, nullptr);
        mtmd_log_set(on_log, nullptr);
        whisper_log_set(on_log, nullptr);
        ggml_set_abort_callback(on_abort);
        llama_backend_init();
        watch_forks(ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU) ||
                    ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU));
    });
    t_logged.clear();
}

void fail_call(const char * cause) { t_error = t_logged.empty() ? cause : cause + (": " + t_logged); }

bool own_kernels() { return g_own_kernels; }

// ggml asks on the thread that started the graph.
bool is_interrupted(void *) { return (t_interrupted && *t_interrupted) || is_exiting(); }

}  // namespace tide

using namespace tide;

const char * tide_last_error() { return t_error.c_str(); }

const char * tide_build_info() { return guard<const char *>(nullptr, llama_print_system_info); }

void tide_set_verbose(bool verbose) { g_verbose = verbose; }

void tide_heed(const bool * interrupted) { t_interrupted = interrupted; }

const char * tide_best_variant() {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return "";
    return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") ? "avx512" : "avx2";
#elif defined(__aarch64__) && defined(__linux__)
    const unsigned long wanted = HWCAP_ASIMDDP | HWCAP_ASIMDHP | HWCAP_ATOMICS;
    return (getauxval(AT_HWCAP) & wanted) == wanted ? "dotprod" : "";
#else
    return "";
#endif
}

void tide_set_own_kernels(bool enabled) {
    g_own_kernels = enabled;
    tide_cpu_enable(enabled);
}

bool tide_has_cpu_kernels() { return tide_cpu_enabled(); }

int32_t tide_device_count() {
    return guard(-1, [] { return int32_t(ggml_backend_dev_count()); });
}

int32_t tide_device_describe(int32_t index, tide_device_info * info) {
    return guard(-1, [&] {
        require(index >= 0 && size_t(index) < ggml_backend_dev_count(), "no such device");
        ggml_backend_dev_t device = ggml_backend_dev_get(index);
        ggml_backend_dev_props props;
        ggml_backend_dev_get_props(device, &props);
        const bool is_gpu = props.type == GGML_BACKEND_DEVICE_TYPE_GPU || props.type == GGML_BACKEND_DEVICE_TYPE_IGPU;
        const bool holds_cells = is_gpu || props.type == GGML_BACKEND_DEVICE_TYPE_CPU;
        t_text = holds_cells ? Device(device, 1, own_kernels()).status() : "holds no cells";
        *info = {props.name, props.description, t_text.c_str(), props.memory_total, is_gpu};
        return 0;
    });
}

int32_t tide_quantize(const char * source, const char * target, int32_t file_type) {
    return guard(-1, [&] {
        llama_model_quantize_params params = llama_model_quantize_default_params();
        params.ftype = llama_ftype(file_type);
        require(llama_model_quantize(source, target, &params) == 0, "quantisation failed");
        return 0;
    });
}
