file(GLOB sources CONFIGURE_DEPENDS *.cpp plan/*.cpp runtime/*.cpp library/*.cpp text/*.cpp interpreter/*.cpp target/*.cpp)
add_library(ingot_cpu STATIC ${sources} ${INGOT_KERNEL_OBJECTS})
target_link_libraries(ingot_cpu PUBLIC ingot_compiler Threads::Threads)
ingot_unity_build(ingot_cpu)
