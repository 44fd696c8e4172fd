#include <cstdio>

#include "tests/testing.h"

std::vector<std::pair<const char *, void (*)()>> & tide::all_tests() {
    static std::vector<std::pair<const char *, void (*)()>> tests;
    return tests;
}

int main() {
    int failed = 0;
    for (const auto & [name, test] : tide::all_tests()) {
        try {
            test();
            std::printf("ok      %s\n", name);
        } catch (const std::exception & error) {
            std::printf("FAILED  %s: %s\n", name, error.what());
            ++failed;
        }
    }
    return failed != 0;
}
