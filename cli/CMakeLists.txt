file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot ${sources})
target_link_libraries(ingot PRIVATE ingot_onnx ingot_gguf ingot_json ingot_tape ingot_native ingot_tosa_backend ingot_tosa_frontend
                      CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
# Parsing flags needs no speed, and CLI11 is slow to optimize.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
install(TARGETS ingot EXPORT IngotTargets)
