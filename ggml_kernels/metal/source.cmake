# Writes metal-source.h: kernels.metal with its includes spelled out, as one string.
file(READ ${CMAKE_CURRENT_LIST_DIR}/kernels.metal metal_source)
foreach(header gpu/step.h gpu/body.h)
  file(READ ${CMAKE_CURRENT_SOURCE_DIR}/${header} text)
  string(REPLACE "#include \"${header}\"" "${text}" metal_source "${metal_source}")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS metal/kernels.metal gpu/step.h gpu/body.h)
file(CONFIGURE OUTPUT metal-source.h @ONLY
  CONTENT "static const char METAL_SOURCE[] = R\"metal(@metal_source@)metal\";\n")
