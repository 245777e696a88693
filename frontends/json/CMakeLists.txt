ingot_library(ingot_json ingot_core nlohmann_json::nlohmann_json)
# Walking a description of a model needs little speed.
target_compile_options(ingot_json PRIVATE -Og)
