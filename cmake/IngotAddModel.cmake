# ingot_add_model(NAME MODEL file [TARGET native|tape|tosa-bi|tosa-fp] [EMIT static|shared|exe] [OPTIONS flag...])
#
# Compiles a model at build time, and again when it or anything that it reads changes. A native library, which is the
# default, becomes the library target NAME with the header NAME.h. NAME_FILE is set to the artifact's path.
function(ingot_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;TARGET;EMIT" "OPTIONS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Expected ingot_add_model(NAME MODEL file [TARGET target] [EMIT form] [OPTIONS flag...])")
  endif()
  cmake_path(ABSOLUTE_PATH arg_MODEL)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}_model)

  if(NOT arg_TARGET OR arg_TARGET STREQUAL native)
    if(NOT arg_EMIT)
      set(arg_EMIT static)
    endif()
    set(flags --target native --emit ${arg_EMIT})
    if(CMAKE_CXX_COMPILER AND NOT "--cxx" IN_LIST arg_OPTIONS)
      # ARG1 is the rest of a $CXX such as `ccache g++`.
      list(APPEND flags --cxx "'${CMAKE_CXX_COMPILER}' ${CMAKE_CXX_COMPILER_ARG1}")
    endif()
    if(arg_EMIT STREQUAL exe)
      set(outputs ${folder}/${name})
    elseif(arg_EMIT MATCHES "^(static|shared)$")
      string(TOUPPER ${arg_EMIT} kind)
      string(MAKE_C_IDENTIFIER ${name} prefix)
      list(APPEND flags --prefix ${prefix})
      set(outputs ${folder}/lib${name}${CMAKE_${kind}_LIBRARY_SUFFIX} ${folder}/${prefix}.h)
    else()
      message(FATAL_ERROR "ingot_add_model(${name}): EMIT is static, shared or exe, not ${arg_EMIT}")
    endif()
  elseif(arg_EMIT)
    message(FATAL_ERROR "ingot_add_model(${name}): EMIT is for TARGET native")
  elseif(arg_TARGET STREQUAL tape)
    set(flags --target tape)
    set(outputs ${folder}/${name}.tape)
  else()
    set(flags --target ${arg_TARGET})
    set(outputs ${folder}/${name}.tosa ${folder}/${name}.tosa.json)
  endif()

  list(GET outputs 0 artifact)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND Ingot::ingot compile ${arg_MODEL} ${flags} ${arg_OPTIONS} -o ${artifact} --depfile ${folder}/depends
    DEPENDS Ingot::ingot ${arg_MODEL}
    DEPFILE ${folder}/depends
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Compiling the model ${name}"
    VERBATIM)
  set(${name}_FILE ${artifact} PARENT_SCOPE)

  if(NOT arg_EMIT MATCHES "^(static|shared)$")
    add_custom_target(${name} ALL DEPENDS ${outputs})
    return()
  endif()
  add_custom_target(${name}_compile ALL DEPENDS ${outputs})
  add_library(${name} ${kind} IMPORTED GLOBAL)
  add_dependencies(${name} ${name}_compile)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION ${artifact} INTERFACE_INCLUDE_DIRECTORIES ${folder} INTERFACE_LINK_LIBRARIES "m;pthread")
endfunction()
