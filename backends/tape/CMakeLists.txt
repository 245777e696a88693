# Not ingot_plugin(), which would take library/ too.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_tape STATIC ${sources})
target_link_libraries(ingot_tape PUBLIC ingot_cpu PRIVATE ingot_schema_tape)
target_compile_options(ingot_tape PRIVATE ${INGOT_QUICK_BUILD})
ingot_unity_build(ingot_tape)
set_property(GLOBAL APPEND PROPERTY INGOT_PLUGINS ingot_tape)
