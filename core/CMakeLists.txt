find_library(STB_LIBRARY stb REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
ingot_schema(tosa)
ingot_library(ingot_core fmt::fmt ingot_schema_tosa ${STB_LIBRARY} ${XXHASH_LIBRARY} ${ZIP_LIBRARY})
