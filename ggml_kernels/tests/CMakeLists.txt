set(kernel_tests main.cpp cpu_attention.cpp cpu_matmul.cpp)
set(test_sources ${kernel_tests} failure.cpp lifetime.cpp metal_on_cpu.cpp ops.cpp pages.cpp traffic.cpp)
set_source_files_properties(traffic.cpp PROPERTIES INCLUDE_DIRECTORIES ${PIN}/ggml/src)
set_source_files_properties(metal_on_cpu.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/metal_shim COMPILE_OPTIONS -Wno-attributes)

# On every device of this build.
add_executable(tide_tests ${test_sources})
target_link_libraries(tide_tests PRIVATE tide_core)

# The same for each variant of a portable build.
foreach(variant ${variants})
  add_executable(tide_tests_${variant}_variant ${test_sources})
  target_link_libraries(tide_tests_${variant}_variant PRIVATE tide_core tide_cpu_${variant})
endforeach()

# On the CPU, with our own sources compiled again under AddressSanitizer. They take the place of the
# copies inside ggml-cpu.
list(TRANSFORM core_sources PREPEND ../)
list(TRANSFORM cpu_sources PREPEND ../)
list(TRANSFORM api_sources PREPEND ../)
function(tide_sanitize name)
  target_sources(${name} PRIVATE ${core_sources} ${cpu_sources})
  target_include_directories(${name} PRIVATE .. ../cpu ${PIN}/ggml/src ${PIN}/ggml/src/ggml-cpu)
  target_link_libraries(${name} PRIVATE ggml)
  set(sanitizers -fsanitize=address -fno-omit-frame-pointer)
  target_compile_options(${name} PRIVATE $<TARGET_PROPERTY:ggml-cpu,COMPILE_OPTIONS> ${sanitizers} -O1 -w)
  target_link_options(${name} PRIVATE ${sanitizers})
endfunction()
add_executable(tide_tests_sanitized ${test_sources})
tide_sanitize(tide_tests_sanitized)

# The whole library in the same way, for the Python tests to load: they supply most of its pointers.
add_library(tide_edge_sanitized SHARED ${api_sources})
tide_sanitize(tide_edge_sanitized)
target_include_directories(tide_edge_sanitized SYSTEM PRIVATE ${PIN}/src ${PIN}/tools/mtmd)
target_compile_definitions(tide_edge_sanitized PRIVATE $<TARGET_PROPERTY:tide_core,COMPILE_DEFINITIONS>)
target_link_libraries(tide_edge_sanitized PRIVATE json_schema mtmd llama whisper)

# The kernels' AVX2 forms, for a machine whose own build takes the AVX-512 ones.
add_executable(tide_tests_avx2 ${kernel_tests})
tide_sanitize(tide_tests_avx2)
target_compile_options(tide_tests_avx2 PRIVATE -mno-avx512f)

# Their AVX-512 forms, for a machine that has only AVX2.
add_executable(tide_tests_avx512_shim ${kernel_tests})
tide_sanitize(tide_tests_avx512_shim)
target_include_directories(tide_tests_avx512_shim BEFORE PRIVATE avx512_shim)
target_compile_options(tide_tests_avx512_shim PRIVATE "SHELL:-include intrinsics.h")
