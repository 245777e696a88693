# From a model to checked artifacts: cmake -B build && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(Classifier LANGUAGES C CXX)

set(CASE ${CMAKE_CURRENT_SOURCE_DIR}/../../golden/fashion CACHE PATH "A folder with model.onnx and its expected outputs")
set(INGOT_GIT "" CACHE STRING "Where to clone Ingot from, if it is not installed")

if(INGOT_GIT)
  include(FetchContent)
  FetchContent_Declare(ingot GIT_REPOSITORY ${INGOT_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(ingot)
else()
  find_package(Ingot REQUIRED)
endif()

ingot_add_model(fashion MODEL ${CASE}/model.onnx)
ingot_add_model(fashion_tape MODEL ${CASE}/model.onnx TARGET tape)
# A real project gives samples here: OPTIONS --calibrate images.npy --strict
ingot_add_model(fashion_npu MODEL ${CASE}/model.onnx TARGET tosa-bi)

add_executable(classify classify.c)
target_link_libraries(classify PRIVATE fashion)

enable_testing()
add_test(NAME outputs COMMAND Ingot::ingot check ${CASE} --target native --junit outputs.xml)
add_test(NAME memory COMMAND Ingot::ingot profile ${fashion_tape_FILE} --max-arena 200000)
add_test(NAME npu COMMAND Ingot::ingot run ${fashion_npu_FILE} --input ${CASE}/test_data_set_0/input_0.pb)
