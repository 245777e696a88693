# For scripts that bundle the shared libraries which a program needs beside the C and C++ runtimes.

function(ingot_runtime_libraries program result)
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
       PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so)")
  set(${result} ${libraries} PARENT_SCOPE)
endfunction()

# Copies the licences that Debian has for them into `folder`.
function(ingot_copy_licences program folder)
  ingot_runtime_libraries(${program} libraries)
  foreach(library IN LISTS libraries)
    file(REAL_PATH ${library} real)
    cmake_path(GET real FILENAME name)
    execute_process(COMMAND dpkg-query --search */${name} OUTPUT_VARIABLE owner ERROR_QUIET)
    if(owner MATCHES "^([^:]+):")
      file(MAKE_DIRECTORY ${folder})
      file(COPY_FILE /usr/share/doc/${CMAKE_MATCH_1}/copyright ${folder}/${CMAKE_MATCH_1})
    endif()
  endforeach()
endfunction()
