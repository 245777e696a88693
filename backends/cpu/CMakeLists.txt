file(GLOB sources CONFIGURE_DEPENDS *.cpp plan/*.cpp runtime/*.cpp text/*.cpp interpreter/*.cpp)
add_library(ingot_cpu STATIC ${sources} ${INGOT_KERNEL_OBJECTS})
target_link_libraries(ingot_cpu PUBLIC ingot_core Threads::Threads)
ingot_unity_build(ingot_cpu)
