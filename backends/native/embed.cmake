# Writes FILES to OUTPUT as C++ initializers: {"path", R"(text)"sv}. The suffix spares the compiler counting their lengths.
set(text "")
foreach(path IN LISTS FILES)
  file(READ ${path} content)
  string(APPEND text "{\"${path}\", R\"embedded(${content})embedded\"sv},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}")
