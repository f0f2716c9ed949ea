# Defines the CUDA backend, `tycho_cuda`, if there is a toolkit.
if(NOT TYCHO_CUDA)
  return()
endif()

include(CheckLanguage)
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  # The toolkit's installer does not add it to PATH.
  find_program(TYCHO_NVCC nvcc PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  if(TYCHO_NVCC)
    set(ENV{CUDACXX} ${TYCHO_NVCC})
  endif()
endif()
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(NOTICE "tycho: no working CUDA toolkit was found, so only the CPU backend is built")
  return()
endif()

# Machine code for Ampere (which Ada runs too) and Hopper, and PTX that the driver compiles for anything newer.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90 CACHE STRING "The GPU generations to compile for")
endif()
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(NOTICE "tycho: CUDA ${CMAKE_CUDA_COMPILER_VERSION} is older than 12, so only the CPU backend is built")
  return()
endif()
find_package(CUDAToolkit REQUIRED)

# The runtime is linked statically, so the library also loads where no toolkit is installed.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/backend/cuda/*.c src/backend/cuda/*.cu)
add_library(tycho_cuda OBJECT ${sources})
set_target_properties(tycho_cuda PROPERTIES
  CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
target_include_directories(tycho_cuda PRIVATE include src)
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_headers)
target_compile_definitions(tycho_cuda PRIVATE TYCHO_CUDA_MAJOR=${CUDAToolkit_VERSION_MAJOR}
  TYCHO_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}" TYCHO_CUDA_INCLUDE_DIR="${cuda_headers}")
target_link_libraries(tycho_cuda PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_definitions(tycho_cuda INTERFACE TYCHO_WITH_CUDA)
