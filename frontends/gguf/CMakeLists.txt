find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
ingot_library(ingot_gguf ingot_core)
target_link_libraries(ingot_gguf PRIVATE ${UTF8PROC_LIBRARY})
