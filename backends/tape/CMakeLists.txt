add_library(ingot_tape STATIC format1.cpp plan_reader.cpp reader.cpp repack.cpp writer.cpp)
target_link_libraries(ingot_tape PUBLIC ingot_cpu PRIVATE ingot_schema_tape)
