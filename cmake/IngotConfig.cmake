include(${CMAKE_CURRENT_LIST_DIR}/IngotTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/IngotAddModel.cmake)
