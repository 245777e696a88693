# Without INGOT_SANITIZE this is only there for the linter.
add_executable(ingot_fuzz EXCLUDE_FROM_ALL targets.cpp)
target_link_libraries(ingot_fuzz PRIVATE ingot_onnx ingot_gguf ingot_json ingot_tape ingot_tosa_frontend)
target_link_options(ingot_fuzz PRIVATE -fsanitize=fuzzer)
