get_property(plugins GLOBAL PROPERTY INGOT_PLUGINS)
ingot_library(ingot_builtin ${plugins})
