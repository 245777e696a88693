ingot_plugin(ingot_tosa_frontend)
target_compile_options(ingot_tosa_frontend PRIVATE ${INGOT_QUICK_BUILD})
