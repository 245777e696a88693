# Without INGOT_SANITIZE this is only there for the linter.
add_executable(ingot_fuzz EXCLUDE_FROM_ALL mutators.cpp targets.cpp)
target_link_libraries(ingot_fuzz PRIVATE ingot_onnx ingot_gguf ingot_json ingot_tape ingot_tosa_frontend)
target_compile_definitions(ingot_fuzz PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_options(ingot_fuzz PRIVATE -fsanitize=fuzzer)
# What the mutators reach is no progress. ASan would also disagree with the protobuf library about its containers.
set_source_files_properties(mutators.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
