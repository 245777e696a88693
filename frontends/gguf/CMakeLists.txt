ingot_library(ingot_gguf ingot_core)
