file(GLOB sources CONFIGURE_DEPENDS *.cpp plan/*.cpp runtime/*.cpp text/*.cpp interpreter/*.cpp)
add_library(ingot_cpu STATIC ${sources})
target_link_libraries(ingot_cpu PUBLIC ingot_core Threads::Threads)

# Native builds use the same flags: see backends/native/CMakeLists.txt.
set(INGOT_KERNEL_FLAGS -O2 -ffp-contract=off -fno-math-errno -fno-strict-aliasing -Wno-psabi CACHE INTERNAL "")
set(INGOT_FLAGS_generic "" CACHE INTERNAL "")
set(INGOT_FLAGS_avx2 -DINGOT_AVX2 -mavx2 -mfma -mf16c CACHE INTERNAL "")
set(INGOT_FLAGS_avx512 -DINGOT_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c CACHE INTERNAL "")

# The generic build goes first, so that the linker keeps its copy of any inline function that they share.
set(isas generic)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
endif()
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp interpreter/per_isa/*.cpp)
foreach(isa IN LISTS isas)
  add_library(ingot_kernels_${isa} OBJECT ${kernel_sources})
  target_compile_options(ingot_kernels_${isa} PRIVATE ${INGOT_KERNEL_FLAGS} ${INGOT_FLAGS_${isa}})
  target_sources(ingot_cpu PRIVATE $<TARGET_OBJECTS:ingot_kernels_${isa}>)
endforeach()
