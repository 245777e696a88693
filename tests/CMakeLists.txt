find_package(doctest REQUIRED)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(ingot_tests main.cpp ${sources})
target_compile_options(ingot_tests PRIVATE -O0)
target_compile_definitions(ingot_tests PRIVATE INGOT_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
target_link_libraries(ingot_tests PRIVATE ingot_builtin doctest::doctest)

# `ingot` with one more rewrite, which is wrong, for the test of `check --layers`. The linker plants it.
add_executable(ingot_faulty planted_fault.cpp)
target_link_libraries(ingot_faulty PRIVATE ingot_cli)
target_link_options(ingot_faulty PRIVATE LINKER:--wrap=_ZN5ingot12affine_rulesEv)
# The linker wraps only calls from other objects.
set_source_files_properties(${PROJECT_SOURCE_DIR}/core/passes/affine.cpp TARGET_DIRECTORY ingot_core
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(ingot_tests ingot_faulty)
add_executable(ingot_race_tests EXCLUDE_FROM_ALL main.cpp cpu/thread_pool_test.cpp
                                                 ${PROJECT_SOURCE_DIR}/backends/cpu/runtime/thread_pool.cpp
                                                 ${PROJECT_SOURCE_DIR}/backends/cpu/runtime/quotas.cpp)
target_compile_options(ingot_race_tests PRIVATE -fsanitize=thread -O1)
target_link_libraries(ingot_race_tests PRIVATE doctest::doctest -fsanitize=thread)

add_subdirectory(fuzz)
