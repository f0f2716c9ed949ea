# Defines `tycho_tokenizer`, the module `tycho.tokenizer`.
#
# It needs neither of Tycho's libraries, and they need neither PCRE2 nor utf8proc.

# PCRE2 knows properties such as White_Space since 10.40.
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/tokenizer/*.c)
tycho_add_lua_module(tycho_tokenizer tycho/tokenizer ${sources}
  src/base/status.c src/bind/arguments.c src/bind/frame.c $<TARGET_OBJECTS:tycho_common>)
target_include_directories(tycho_tokenizer PRIVATE include src)
target_link_libraries(tycho_tokenizer PRIVATE
  PkgConfig::JSON_C PkgConfig::PCRE2 PkgConfig::UTF8PROC PkgConfig::XXHASH m)
tycho_optimize_across_files(tycho_tokenizer)

set(exports ${CMAKE_CURRENT_LIST_DIR}/module_exports.map)
target_link_options(tycho_tokenizer PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(tycho_tokenizer PROPERTIES LINK_DEPENDS ${exports})
