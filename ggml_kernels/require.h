#pragma once

#include <stdexcept>
#include <string>

namespace tide {

inline void require(bool condition, const char * otherwise) {
    if (!condition) throw std::runtime_error(otherwise);
}

inline void require(bool condition, const std::string & otherwise) { require(condition, otherwise.c_str()); }

}  // namespace tide
