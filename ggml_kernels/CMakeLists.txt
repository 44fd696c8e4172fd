set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)

# These are compiled inside ggml's CPU back end, so that they get its instruction set.
set(cpu_sources
  cpu/attention.cpp cpu/cells.cpp cpu/chunks.cpp cpu/encoder_attention.cpp cpu/failure.cpp
  cpu/fusion.cpp cpu/hook.cpp cpu/matmul.cpp cpu/rows.cpp)
target_sources(ggml-cpu PRIVATE ${cpu_sources})
set_property(SOURCE ${cpu_sources} TARGET_DIRECTORY ggml-cpu
  APPEND PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(ggml-cpu PRIVATE cpu)

# Everything that needs only ggml.
set(core_sources
  api/lifetime.cpp cache/pages.cpp cache/table.cpp gpu/fused.cpp
  ops/device.cpp ops/graph.cpp ops/program.cpp ops/sample.cpp)
add_library(tide_core OBJECT ${core_sources})
target_include_directories(tide_core PUBLIC . cpu)
target_link_libraries(tide_core PUBLIC ggml ${CMAKE_DL_LIBS})
target_compile_definitions(tide_core PRIVATE $<$<BOOL:${GGML_OPENMP_ENABLED}>:TIDE_OPENMP>)
target_compile_options(tide_core PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra>)

if(TIDE_CUDA)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  get_target_property(architectures ggml-cuda CUDA_ARCHITECTURES)
  target_sources(tide_core PRIVATE cuda/launcher.cu)
  set_target_properties(tide_core PROPERTIES CUDA_ARCHITECTURES "${architectures}" CUDA_STANDARD 17)
  target_compile_definitions(tide_core PRIVATE TIDE_CUDA)
  target_link_libraries(tide_core PUBLIC CUDA::cudart)
endif()

if(TIDE_METAL)
  include(metal/source.cmake)
  target_sources(tide_core PRIVATE metal/launcher.mm)
  set_source_files_properties(metal/launcher.mm PROPERTIES COMPILE_OPTIONS "-fobjc-arc;-std=c++17")
  target_include_directories(tide_core PRIVATE
    ${CMAKE_CURRENT_BINARY_DIR} ${PIN}/ggml/src ${PIN}/ggml/src/ggml-metal)
  target_compile_definitions(tide_core PRIVATE TIDE_METAL)
  target_link_libraries(tide_core PUBLIC "-framework Foundation" "-framework Metal")
endif()

set(api_sources
  api/audio.cpp api/cache.cpp api/detr.cpp api/grammar.cpp api/inspect.cpp api/library.cpp
  api/model.cpp api/speech.cpp api/tower.cpp api/vision.cpp
  cache/attention_cache.cpp cache/recurrent_state.cpp cache/trace.cpp
  encoders/audio.cpp encoders/audio_weights.cpp encoders/detr.cpp encoders/resnet.cpp
  encoders/tile.cpp encoders/tower.cpp encoders/weight_file.cpp)
add_library(tide_api OBJECT ${api_sources})
target_include_directories(tide_api SYSTEM PRIVATE ${PIN}/src ${PIN}/tools/mtmd)
target_link_libraries(tide_api PUBLIC tide_core json_schema mtmd llama whisper)

function(tide_add_library name)
  add_library(${name} SHARED)
  target_link_libraries(${name} PRIVATE tide_api tide_core)
  # Only tide_* is exported, so another llama.cpp or ggml in the process never meets ours.
  if(APPLE)
    target_link_options(${name} PRIVATE "LINKER:-exported_symbol,_tide_*")
  else()
    target_link_options(${name} PRIVATE
      "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map" "LINKER:--no-undefined")
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION tide_edge/engine COMPONENT wheel)
endfunction()

tide_add_library(tide_edge)
if(TIDE_PORTABLE)
  include(${PROJECT_SOURCE_DIR}/cmake/portable.cmake)
endif()

add_subdirectory(tests EXCLUDE_FROM_ALL)
