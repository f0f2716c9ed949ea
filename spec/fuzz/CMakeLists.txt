# The libFuzzer targets, fuzz_NAME for each NAME_fuzz.c, which scripts/fuzz builds and runs.
file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
set(helpers harness.c json_mutator.c load_checks.c tokenizer_checks.c)

add_library(fuzz_settings INTERFACE)
target_include_directories(fuzz_settings INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(fuzz_settings INTERFACE
  SPEC_FOLDER="${PROJECT_SOURCE_DIR}/spec" SCRATCH_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(fuzz_settings INTERFACE $<TARGET_PROPERTY:tycho,LINK_LIBRARIES>
  PkgConfig::JSON_C PkgConfig::PCRE2 PkgConfig::UTF8PROC)

if(NOT TYCHO_FUZZ)
  # Never built: it tells clang-tidy and editors the flags of these files.
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${targets} ${helpers})
  target_link_libraries(fuzz_sources PRIVATE fuzz_settings)
  return()
endif()

# The targets call functions that the libraries hide. Only the parsers' coverage guides the search.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${src}/files/*.c ${src}/io/*.c ${src}/tokenizer/*.c)
list(FILTER parsers EXCLUDE REGEX "/tokenizer/bind/")
list(APPEND parsers ${src}/base/shape.c ${src}/extend/signature.c ${src}/ops/gemm/gemm_tune_file.c)
file(GLOB_RECURSE others CONFIGURE_DEPENDS ${src}/base/*.c ${src}/backend/cpu/*.c ${src}/core/*.c ${src}/graph/*.c
  ${src}/ops/*.c)
list(REMOVE_ITEM others ${parsers} ${simd_sources})
add_library(fuzzed STATIC ${parsers} ${others} ${simd_objects} ${helpers})
target_link_libraries(fuzzed PUBLIC fuzz_settings)
set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS "-O1;-fsanitize=fuzzer-no-link")
set_source_files_properties(${others} PROPERTIES COMPILE_OPTIONS "-O0;-g0;-fno-sanitize=all")
# Of the vector loops, a file's contents reach only those that copy and convert.
set(arithmetic ${simd_sources})
list(FILTER arithmetic EXCLUDE REGEX "/(convert|words)_simd.c$")
set_source_files_properties(${arithmetic} DIRECTORY ${PROJECT_SOURCE_DIR}
  PROPERTIES COMPILE_OPTIONS "-g0;-fno-sanitize=all")

add_custom_target(fuzzers)
foreach(source IN LISTS targets)
  string(REGEX REPLACE ".*/(.*)_fuzz.c" "fuzz_\\1" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzzed)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
