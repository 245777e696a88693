foreach(name exif gif jpeg spng stb webpdemux zip)
  string(TOUPPER ${name}_LIBRARY variable)
  find_library(${variable} ${name} REQUIRED)
  list(APPEND libraries ${${variable}})
endforeach()
ingot_schema(tosa)
ingot_library(ingot_core fmt::fmt ingot_schema_tosa ${libraries})
# Every load of a tape hashes its weights.
set_source_files_properties(support/hash.cpp PROPERTIES COMPILE_OPTIONS -O3)
