// A test is a function that throws when it fails.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ggml-cpp.h"
#include "gpu/launcher.h"
#include "require.h"

namespace tide {

std::vector<std::pair<const char *, void (*)()>> & all_tests();

// The Metal source, compiled as C++ and run one thread after another on host buffers.
std::unique_ptr<Launcher> metal_on_cpu();

inline ggml_backend_ptr cpu_backend() {
    return ggml_backend_ptr(ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, nullptr));
}

inline bool throws(const std::function<void()> & body) {
    try {
        body();
    } catch (const std::runtime_error &) {
        return true;
    }
    return false;
}

}  // namespace tide

#define TEST(name)                                                                         \
    static void name();                                                                    \
    static const bool name##_listed = (tide::all_tests().emplace_back(#name, name), true); \
    static void name()

#define EXPECT(condition) \
    tide::require(condition, std::string(__FILE__ ":") + std::to_string(__LINE__) + ": " #condition)
