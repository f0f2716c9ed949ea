# Compiles the CPU backend's *_simd.c files once for each instruction set, and adds them to `tycho`.
# src/backend/cpu/simd/dispatch.h chooses among the versions at run time.

function(tycho_add_simd_version name)
  add_library(tycho_${name} OBJECT ${simd_sources})
  target_include_directories(tycho_${name} PRIVATE include src)
  set_target_properties(tycho_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # None of these changes a result. They let loops with square roots and selections vectorise.
  target_compile_options(tycho_${name} PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math ${ARGN})
  # With a sanitizer's checks in them, the unrolled loops take minutes to compile at -O3.
  if(TYCHO_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    target_compile_options(tycho_${name} PRIVATE -O1 -g1)
  endif()
  set(simd_objects ${simd_objects} $<TARGET_OBJECTS:tycho_${name}> PARENT_SCOPE)
endfunction()

tycho_add_simd_version(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma -mf16c)
  tycho_add_simd_version(avx2 -DTYCHO_SIMD_AVX2 ${avx2})
  tycho_add_simd_version(avx512 -DTYCHO_SIMD_AVX512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()
target_sources(tycho PRIVATE ${simd_objects})
