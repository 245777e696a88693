# The page's template goes into `ingot` as one string.
set(page_files page/page.html page/page.css page/graph.js page/charts.js page/page.js)
foreach(file IN LISTS page_files)
  string(MAKE_C_IDENTIFIER ${file} variable)
  file(READ ${file} ${variable})
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
string(CONFIGURE "${page_page_html}" page @ONLY)
file(CONFIGURE OUTPUT ${INGOT_GENERATED}/page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

# Objects, so that the tests can link them into an `ingot` with a planted fault.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_cli OBJECT ${sources})
target_link_libraries(ingot_cli PUBLIC ingot_onnx ingot_gguf ingot_json ingot_tape ingot_native ingot_tosa_backend
                      ingot_tosa_frontend CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
# Flags and reports need no speed, and CLI11 and nlohmann-json are slow to optimize.
target_compile_options(ingot_cli PRIVATE -O0)
set_source_files_properties(compare.cpp PROPERTIES COMPILE_OPTIONS -O2)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")

add_executable(ingot)
target_link_libraries(ingot PRIVATE ingot_cli)
# The linker keeps the first copy of each inline function. Were that the unoptimized one above, the passes would call it.
target_link_options(ingot PRIVATE LINKER:--whole-archive $<TARGET_FILE:ingot_core> LINKER:--no-whole-archive)
if(NOT INGOT_SANITIZE)
  # Passes make and drop many small objects. glibc scatters them, which doubles the time of a large graph.
  find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)
  target_sources(ingot PRIVATE allocator/new.cpp)
  target_link_libraries(ingot PRIVATE -Wl,--push-state,--no-as-needed ${MIMALLOC_LIBRARY} -Wl,--pop-state)
endif()
install(TARGETS ingot EXPORT IngotTargets)

if(NOT CMAKE_CROSSCOMPILING)
  set(completions bash bash-completion/completions/ingot zsh zsh/vendor-completions/_ingot
                  fish fish/vendor_completions.d/ingot.fish)
  while(completions)
    list(POP_FRONT completions shell place)
    cmake_path(GET place PARENT_PATH folder)
    cmake_path(GET place FILENAME name)
    add_custom_command(TARGET ingot POST_BUILD COMMAND ingot completion ${shell} > ${INGOT_GENERATED}/completion.${shell})
    install(FILES ${INGOT_GENERATED}/completion.${shell} DESTINATION share/${folder} RENAME ${name})
  endwhile()
endif()
