# `ingot` carries the sources that a native build needs, so it works with the checkout gone.
file(GLOB embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/core/base/* ${PROJECT_SOURCE_DIR}/backends/cpu/kernels/* ${PROJECT_SOURCE_DIR}/backends/cpu/runtime/*
     ${PROJECT_SOURCE_DIR}/core/text/* ${PROJECT_SOURCE_DIR}/backends/cpu/text/*
  ${PROJECT_SOURCE_DIR}/backends/cpu/library/*)
list(FILTER embedded INCLUDE REGEX "\\.(h|cpp)$")
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
add_custom_command(
  OUTPUT ${INGOT_GENERATED}/embedded_sources.inc
  DEPENDS ${embedded_paths} embed.cmake
  COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -DOUTPUT=${INGOT_GENERATED}/embedded_sources.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)

ingot_plugin(ingot_native ingot_tape)
target_sources(ingot_native PRIVATE ${INGOT_GENERATED}/embedded_sources.inc)
foreach(flags INGOT_KERNEL_FLAGS INGOT_FLAGS_avx2 INGOT_FLAGS_avx512 INGOT_FLAGS_neon)
  list(JOIN ${flags} " " joined)
  set_property(SOURCE toolchain.cpp APPEND PROPERTY COMPILE_DEFINITIONS "${flags}=\"${joined}\"")
endforeach()
target_compile_options(ingot_native PRIVATE ${INGOT_QUICK_BUILD})
