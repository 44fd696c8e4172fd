// Makes an assertion that fails on a worker thread fail the graph, and not the process.
//
// The threads of a graph meet at barriers, also inside some operations. A thread may leave an operation
// early only if no other is left waiting for it there. That holds when all of them fail, as they do on
// a wrong type or shape, and when the operation has no barrier. In any other case the rest would wait
// for ever, so the process does end, with the assertion's message.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "ggml-cpu-impl.h"
#include "ggml-impl.h"
#include "tide-cpu-hook.h"

namespace {

using namespace std::chrono_literals;

constexpr auto PATIENCE = 10s;  // for the other threads to reach the same assertion

// These assert on the indices that they are given, so one thread may fail alone.
bool has_no_barrier(const ggml_tensor * op) {
    return op->op == GGML_OP_GET_ROWS || op->op == GGML_OP_SET_ROWS || op->op == GGML_OP_CUSTOM;
}

bool all_threads_fail(const ggml_compute_params & params) {
    static std::mutex counting;
    static std::map<const ggml_threadpool *, std::shared_ptr<int>> counts;

    std::unique_lock<std::mutex> lock(counting);
    const std::shared_ptr<int> failed = counts.try_emplace(params.threadpool, std::make_shared<int>()).first->second;
    if (++*failed == params.nth) counts.erase(params.threadpool);
    const auto deadline = std::chrono::steady_clock::now() + PATIENCE;
    while (*failed < params.nth && std::chrono::steady_clock::now() < deadline) {
        lock.unlock();
        std::this_thread::sleep_for(1ms);
        lock.lock();
    }
    return *failed == params.nth;
}

}  // namespace

int tide_cpu_guard(int (*compute)(ggml_compute_params *, int), ggml_compute_params * params, const ggml_tensor * op,
                   int node) {
    try {
        return compute(params, node);
    } catch (const std::exception & error) {
        if (!has_no_barrier(op) && !all_threads_fail(*params)) {
            std::fprintf(stderr, "%s\n", error.what());
            std::abort();
        }
        GGML_LOG_ERROR("%s\n", error.what());
        return -1;
    }
}
