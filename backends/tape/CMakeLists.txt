ingot_schema(tape --gen-mutable)
ingot_library(ingot_tape ingot_cpu)
target_link_libraries(ingot_tape PRIVATE ingot_schema_tape)
