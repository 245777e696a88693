add_library(ingot_tape STATIC reader.cpp writer.cpp)
target_link_libraries(ingot_tape PUBLIC ingot_cpu PRIVATE ingot_schema_tape)
