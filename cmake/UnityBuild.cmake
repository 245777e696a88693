# Most of a source file's compile time goes to the standard headers, and to templates that its neighbours instantiate
# too. A unity build shares that work, and takes about a third of the time.
option(INGOT_UNITY_BUILD "Compile the sources of each folder in batches" ON)

# A batch never spans folders, so names in anonymous namespaces need only differ within one.
function(ingot_unity_build target)
  set(batch_size 8)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INGOT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    cmake_path(GET name PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(LENGTH sources_in_${folder} position)
    list(APPEND sources_in_${folder} ${name})
    math(EXPR batch "${position} / ${batch_size}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()
