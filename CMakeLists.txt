cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 LANGUAGES CXX)

option(INGOT_TESTS "Build the unit tests" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_COMPILER "Build the compiler, and not only what runs tapes" ON)
option(INGOT_PYTHON "Build the Python module, for a Python that has nanobind" OFF)
option(INGOT_SANITIZE "With Clang: build under ASan and UBSan, ready for libFuzzer" OFF)
option(INGOT_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The libraries also go into the Python module.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(GNUInstallDirs)
include(cmake/IngotAddModel.cmake)
include(cmake/UnityBuild.cmake)
find_package(Threads REQUIRED)
# flatc must match the headers, and Python packages put others on the PATH.
find_path(FLATBUFFERS_HEADERS flatbuffers/flatbuffers.h)
find_program(FLATC flatc HINTS ${FLATBUFFERS_HEADERS}/../bin REQUIRED)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${INGOT_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict) # GCC 12 reports std::string's own operator+ (GCC bug 105329)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  add_compile_definitions(FMT_CONSTEVAL=) # it destroys temporaries wrongly beside a consteval call
endif()
if(INGOT_SANITIZE)
  # Kernels read elements through memcpy at any address, and convert any float to an integer.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=alignment,float-cast-overflow,vptr -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth -O1 -gline-tables-only)
  add_link_options(${sanitizers})
endif()

# For code whose own speed hardly matters, as it only calls the builder, the passes or the kernels. It compiles sooner.
set(INGOT_QUICK_BUILD $<$<CONFIG:Release>:-O1>)

set(INGOT_GENERATED ${PROJECT_BINARY_DIR}/generated CACHE PATH "Where generated headers go")
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${INGOT_GENERATED})

# A static library of every source file below the current folder.
function(ingot_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  ingot_unity_build(${name})
endfunction()

# The same for a frontend or a target, which builtin/registry.cpp may then list.
function(ingot_plugin name)
  ingot_library(${name} ingot_compiler ${ARGN})
  set_property(GLOBAL APPEND PROPERTY INGOT_PLUGINS ${name})
endfunction()

# Link ingot_schema_NAME to include "NAME_generated.h".
function(ingot_schema name)
  set(header ${INGOT_GENERATED}/${name}_generated.h)
  set(schema ${PROJECT_SOURCE_DIR}/schemas/${name}.fbs)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema}
                     COMMAND ${FLATC} --cpp --scoped-enums ${ARGN} -o ${INGOT_GENERATED} ${schema})
  add_library(ingot_schema_${name} INTERFACE ${header})
endfunction()

ingot_schema(tape --gen-mutable)
add_subdirectory(backends/cpu/kernels)
add_subdirectory(backends/tape/library)
if(NOT INGOT_COMPILER)
  return()
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)

add_subdirectory(core)
file(GLOB parts CONFIGURE_DEPENDS frontends/* backends/*)
foreach(part IN LISTS parts)
  add_subdirectory(${part})
endforeach()
add_subdirectory(builtin)
add_subdirectory(cli)
add_executable(Ingot::ingot ALIAS ingot)
if(INGOT_PYTHON)
  add_subdirectory(python)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/Packaging.cmake)
endif()

if(INGOT_TESTS)
  add_subdirectory(tests)
endif()
