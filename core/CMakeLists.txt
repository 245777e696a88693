ingot_library(ingot_core fmt::fmt ${XXHASH_LIBRARY})
