# The C libraries that the specs of foreign functions call.
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/extension ${PROJECT_BINARY_DIR}/examples/extension)

add_library(callee MODULE callee.c)
set_target_properties(callee PROPERTIES C_VISIBILITY_PRESET default)
target_compile_options(callee PRIVATE -Wno-missing-prototypes)
target_link_libraries(callee PRIVATE tycho)
if(TARGET tycho_cuda)
  target_link_libraries(callee PRIVATE CUDA::cudart_static)
  target_compile_definitions(callee PRIVATE WITH_CUDA)
endif()

tycho_add_test(cache_limit_test cache_limit_test.c ${PROJECT_SOURCE_DIR}/src/backend/cuda/jit/cache_limit.c)
target_include_directories(cache_limit_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cache_limit_test PRIVATE tycho PkgConfig::XXHASH)
