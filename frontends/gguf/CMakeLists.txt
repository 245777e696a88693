find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
ingot_plugin(ingot_gguf)
target_link_libraries(ingot_gguf PRIVATE ${UTF8PROC_LIBRARY})
