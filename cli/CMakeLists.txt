# The page's template goes into `ingot` as one string.
set(page_files page.html page.css elements.js views.js layout.js graph.js charts.js tables.js page.js)
foreach(file IN LISTS page_files)
  string(MAKE_C_IDENTIFIER page/${file} variable)
  file(READ report/page/${file} ${variable})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report/page/${file})
endforeach()
string(CONFIGURE "${page_page_html}" page @ONLY)
file(CONFIGURE OUTPUT ${INGOT_GENERATED}/page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)

file(GLOB sources CONFIGURE_DEPENDS commands/*.cpp options/*.cpp report/*.cpp)
add_library(ingot_commands STATIC ${sources})
target_link_libraries(ingot_commands PUBLIC ingot_builtin PRIVATE CLI11::CLI11 spdlog::spdlog)
target_compile_options(ingot_commands PRIVATE ${INGOT_QUICK_BUILD})
target_compile_definitions(ingot_commands PUBLIC INGOT_VERSION="${PROJECT_VERSION}")
ingot_unity_build(ingot_commands)

# An object, so that the tests can link it into an `ingot` with a planted fault.
add_library(ingot_cli OBJECT main.cpp)
target_link_libraries(ingot_cli PUBLIC ingot_commands)

add_executable(ingot)
target_link_libraries(ingot PRIVATE ingot_cli)
if(NOT INGOT_SANITIZE)
  # Passes make and drop many small objects. glibc scatters them, which doubles the time of a large graph.
  find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)
  target_sources(ingot PRIVATE allocator/new.cpp)
  target_link_libraries(ingot PRIVATE -Wl,--push-state,--no-as-needed ${MIMALLOC_LIBRARY} -Wl,--pop-state)
endif()
# The tarball has its own libraries there. Unlike a RUNPATH, an RPATH also holds for those that they need.
set_target_properties(ingot PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR}/ingot)
target_link_options(ingot PRIVATE LINKER:--disable-new-dtags)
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
