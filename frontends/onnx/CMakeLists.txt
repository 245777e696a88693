ingot_plugin(ingot_onnx)
target_link_libraries(ingot_onnx PRIVATE ingot_gguf ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
target_compile_definitions(ingot_onnx PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_compile_options(ingot_onnx PRIVATE ${INGOT_QUICK_BUILD})
