# What runs a tape, apart from the compiler: it needs only headers at build time, and the C library at run time.
set(patterns
  core/base/*.cpp core/ir/dim.cpp core/support/hash.cpp core/support/text.cpp core/text/*.cpp backends/cpu/interpreter/*.cpp
  backends/cpu/library/*.cpp backends/cpu/plan/enums.cpp backends/cpu/plan/kernel_info.cpp backends/cpu/plan/plan.cpp
  backends/cpu/plan/chains.cpp backends/cpu/plan/scratch.cpp backends/cpu/plan/stacking.cpp backends/cpu/runtime/*.cpp backends/cpu/text/*.cpp
  backends/tape/format1.cpp backends/tape/plan_reader.cpp backends/tape/reader.cpp backends/tape/repack.cpp)
list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})

add_library(ingot_tape_runtime STATIC ${sources} ${INGOT_KERNEL_OBJECTS})
ingot_unity_build(ingot_tape_runtime)
target_compile_definitions(ingot_tape_runtime PUBLIC FMT_HEADER_ONLY)
target_compile_options(ingot_tape_runtime PUBLIC -O1 -fPIC -fvisibility=hidden -fno-strict-aliasing -ffunction-sections)
# Every load hashes the weights.
set_source_files_properties(${PROJECT_SOURCE_DIR}/core/support/hash.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_link_libraries(ingot_tape_runtime PUBLIC ingot_schema_tape Threads::Threads)
target_link_options(ingot_tape_runtime INTERFACE -static-libstdc++ -static-libgcc -Wl,--gc-sections)

add_library(ingot_tape_c SHARED ingot_tape.cpp)
target_link_libraries(ingot_tape_c PRIVATE ingot_tape_runtime)
target_link_options(ingot_tape_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(ingot_tape_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}> $<INSTALL_INTERFACE:include>)
set_target_properties(ingot_tape_c PROPERTIES
  OUTPUT_NAME ingot_tape EXPORT_NAME tape SOVERSION 1 PUBLIC_HEADER ingot_tape.h LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_library(Ingot::tape ALIAS ingot_tape_c)

add_executable(ingot-tape main.cpp)
target_link_libraries(ingot-tape PRIVATE ingot_tape_runtime)

install(TARGETS ingot_tape_c ingot-tape EXPORT IngotTargets)
