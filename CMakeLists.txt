cmake_minimum_required(VERSION 3.25)

file(STRINGS include/tycho/version.h version_line REGEX "define TYCHO_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(tycho VERSION ${version} LANGUAGES C)

# The number in the libraries' names. Raise it when a public struct grows: programs then need only a rebuild.
set(abi_version 1)

option(TYCHO_CUDA "Build the CUDA backend if a CUDA toolkit is found" ON)
option(TYCHO_CUDA_NATIVE "Compile kernels for the GPUs of this machine only, not for all current ones" OFF)
option(TYCHO_LUA "Build the Lua binding, which needs LuaJIT's headers" ON)
option(TYCHO_WERROR "Treat warnings as errors" OFF)
option(TYCHO_TESTS "Build the tests, the example host and the benchmark's baselines" ${PROJECT_IS_TOP_LEVEL})
option(TYCHO_FUZZ "Build the fuzz targets, which need clang" OFF)
set(TYCHO_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
# A backend's function often has no use for a parameter of its slot.
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wmissing-prototypes -Wno-unused-parameter)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${warnings};-fno-plt>")
if(TYCHO_WERROR)
  set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
endif()
if(TYCHO_SANITIZE)
  set(sanitize -fsanitize=${TYCHO_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g)
  add_compile_options("$<$<COMPILE_LANGUAGE:C>:${sanitize}>")
  add_link_options(-fsanitize=${TYCHO_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c>=0.16)
pkg_check_modules(OPENBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(FFI REQUIRED IMPORTED_TARGET libffi)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip>=1.7)

include(cmake/embed.cmake)
include(cmake/cuda.cmake)

# Closing a Lua state unloads its modules, while threads and late finalizers may still run their code.
set(stay_loaded LINKER:-z,nodelete)

# A small call passes through many small functions, in different files.
function(tycho_optimize_across_files target)
  if(CMAKE_BUILD_TYPE MATCHES "^Rel" AND NOT TYCHO_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:C>:-flto>)
    target_link_options(${target} PRIVATE -flto=auto)
  endif()
endfunction()

# A shared library that exports only tycho_*, and that other projects know as tycho::`name`.
function(tycho_add_library target name)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  add_library(${target} SHARED ${ARGN})
  add_library(tycho::${name} ALIAS ${target})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE src)
  target_link_options(${target} PRIVATE
    ${stay_loaded} LINKER:-Bsymbolic-functions "LINKER:--version-script=${exports}")
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} VERSION ${abi_version}.${PROJECT_VERSION} SOVERSION ${abi_version} LINK_DEPENDS ${exports})
  tycho_optimize_across_files(${target})
endfunction()

# What makes error messages and reads JSON and GGUF headers. The binding and the tokenizer's module link these too.
set(common_sources src/base/failure.c src/base/printing.c
  src/files/gguf_header.c src/files/json.c src/files/json_read.c src/files/source.c src/files/text.c)
list(TRANSFORM common_sources PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(tycho_common OBJECT ${common_sources})
target_include_directories(tycho_common PRIVATE include src)
target_link_libraries(tycho_common PRIVATE PkgConfig::JSON_C)
set_target_properties(tycho_common PROPERTIES POSITION_INDEPENDENT_CODE ON)
tycho_optimize_across_files(tycho_common)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  src/base/*.c src/files/*.c src/backend/cpu/*.c src/graph/*.c src/core/*.c src/ops/*.c src/io/*.c src/extend/*.c)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS src/backend/cpu/*_simd.c)
list(REMOVE_ITEM sources ${common_sources} ${simd_sources})
tycho_add_library(tycho tycho ${sources} $<TARGET_OBJECTS:tycho_common>)
target_link_libraries(tycho PRIVATE
  PkgConfig::FFI PkgConfig::JSON_C PkgConfig::OPENBLAS PkgConfig::XXHASH PkgConfig::ZIP
  Threads::Threads ${CMAKE_DL_LIBS} m)
# A kernel that a backend lacks must fail the link. clang leaves a sanitizer's own symbols to the program.
if(NOT TYCHO_SANITIZE)
  target_link_options(tycho PRIVATE LINKER:--no-undefined)
endif()
include(cmake/simd.cmake)
if(TARGET tycho_cuda)
  tycho_optimize_across_files(tycho_cuda)
  target_link_libraries(tycho PRIVATE tycho_cuda)
endif()

if(TYCHO_LUA)
  include(cmake/lua.cmake)
  include(cmake/tokenizer.cmake)
  include(cmake/hub.cmake)
endif()
include(cmake/install.cmake)

if(TYCHO_TESTS)
  enable_testing()
  add_subdirectory(spec)
  if(TYCHO_LUA)
    add_subdirectory(spec/fuzz)
    add_subdirectory(bench)
    add_subdirectory(examples/host)
  endif()
endif()
