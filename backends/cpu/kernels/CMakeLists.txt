# Native builds use the same flags: see backends/native/CMakeLists.txt.
set(INGOT_KERNEL_FLAGS -O2 -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fPIC -fvisibility=hidden -Wno-psabi CACHE INTERNAL "")
set(INGOT_FLAGS_generic "" CACHE INTERNAL "")
set(INGOT_FLAGS_avx2 -DINGOT_AVX2 -mavx2 -mfma -mf16c CACHE INTERNAL "")
set(INGOT_FLAGS_avx512 -DINGOT_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c CACHE INTERNAL "")
set(INGOT_FLAGS_neon -DINGOT_NEON CACHE INTERNAL "")

# The generic build goes first, so that the linker keeps its copy of any inline function that they share.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(isas generic avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(isas neon)
else()
  set(isas generic)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp ../interpreter/per_isa/*.cpp)
foreach(isa IN LISTS isas)
  add_library(ingot_kernels_${isa} OBJECT ${sources})
  target_compile_options(ingot_kernels_${isa} PRIVATE ${INGOT_KERNEL_FLAGS} ${INGOT_FLAGS_${isa}})
  if(INGOT_SANITIZE)
    # Optimizing unrolled kernels with all their checks would take longer than the rest of the build.
    target_compile_options(ingot_kernels_${isa} PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
  endif()
  list(APPEND objects $<TARGET_OBJECTS:ingot_kernels_${isa}>)
endforeach()
set(INGOT_KERNEL_OBJECTS ${objects} PARENT_SCOPE)
