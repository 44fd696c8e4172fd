# Adds the pinned, patched llama.cpp and the pinned whisper.cpp as static libraries, and sets PIN and
# WHISPER to their source trees.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

file(GLOB patches CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/patches/*.patch)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${patches} ${PROJECT_SOURCE_DIR}/scripts/pin.py)
execute_process(
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/pin.py prepare
  OUTPUT_VARIABLE trees OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
set(PIN ${trees}/patched)
set(WHISPER ${trees}/whisper)

# Upstream stamps its build with `git rev-parse`, which would find this repository and
# recompile after every commit.
set(ENV{GIT_CEILING_DIRECTORIES} ${PROJECT_SOURCE_DIR}/build)

# With relative paths in upstream's unity sources, ccache can serve one checkout from another.
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

set(BUILD_SHARED_LIBS OFF CACHE BOOL "" FORCE)
set(LLAMA_BUILD_MTMD ON CACHE BOOL "" FORCE)
set(LLAMA_SUBPROCESS OFF CACHE BOOL "" FORCE)
set(GGML_CUDA ${TIDE_CUDA} CACHE BOOL "" FORCE)
set(GGML_METAL ${TIDE_METAL} CACHE BOOL "" FORCE)
set(GGML_METAL_EMBED_LIBRARY ${TIDE_METAL} CACHE BOOL "" FORCE)
if(TIDE_PORTABLE)
  foreach(feature NATIVE SSE42 AVX AVX2 BMI2 FMA F16C)
    set(GGML_${feature} OFF)  # a plain variable, so a later build in this folder is native again
  endforeach()
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
endif()
add_subdirectory(${PIN} llama.cpp EXCLUDE_FROM_ALL)

# whisper.cpp is one source file. It is compiled against llama.cpp's ggml in place of its own copy, so
# speech runs on the same processors and kernels as everything else.
add_library(whisper STATIC EXCLUDE_FROM_ALL ${WHISPER}/src/whisper.cpp)
target_compile_features(whisper PRIVATE cxx_std_17)
target_compile_definitions(whisper PRIVATE WHISPER_VERSION="pinned")
target_include_directories(whisper SYSTEM PUBLIC ${WHISPER}/include)
target_link_libraries(whisper PUBLIC ggml)

# Of llama.cpp's `common` library, only the converter from JSON schemas to grammars is needed.
set(converter json.cpp json-schema.cpp json-schema-to-grammar.cpp trie.cpp unicode.cpp)
list(TRANSFORM converter PREPEND ${PIN}/common/)
add_library(json_schema STATIC EXCLUDE_FROM_ALL ${converter})
target_compile_features(json_schema PRIVATE cxx_std_17)
target_include_directories(json_schema SYSTEM PUBLIC ${PIN}/common PRIVATE ${PIN}/vendor)
target_link_libraries(json_schema PUBLIC llama)
