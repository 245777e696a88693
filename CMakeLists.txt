cmake_minimum_required(VERSION 3.25)
project(Ingot VERSION 0.1.0 LANGUAGES CXX)

option(INGOT_TESTS "Build the unit tests" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_program(FLATC flatc REQUIRED)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${INGOT_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-restrict) # GCC 12 reports std::string's own operator+ (GCC bug 105329)
endif()
set(INGOT_GENERATED ${PROJECT_BINARY_DIR}/generated)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${INGOT_GENERATED})

# A static library of every source file below the current folder.
function(ingot_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# Link ingot_schema_NAME to include "NAME_generated.h".
function(ingot_schema name)
  set(header ${INGOT_GENERATED}/${name}_generated.h)
  set(schema ${PROJECT_SOURCE_DIR}/schemas/${name}.fbs)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema}
                     COMMAND ${FLATC} --cpp --scoped-enums ${ARGN} -o ${INGOT_GENERATED} ${schema})
  add_library(ingot_schema_${name} INTERFACE ${header})
endfunction()

add_subdirectory(core)

if(INGOT_TESTS)
  add_subdirectory(tests)
endif()
