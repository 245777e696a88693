# Writes FILES to OUTPUT as C++ initializers: {"path", R"(text)"},
set(text "")
foreach(path IN LISTS FILES)
  file(READ ${path} content)
  string(APPEND text "{\"${path}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}")
