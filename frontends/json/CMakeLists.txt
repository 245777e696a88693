ingot_plugin(ingot_json)
target_compile_options(ingot_json PRIVATE ${INGOT_QUICK_BUILD})
