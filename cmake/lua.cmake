# Defines the binding, `tycho_lua`, and the module that `require` loads, `tycho_module`.
#
# Both take LuaJIT's functions from the program that loads them. Linking LuaJIT here would give a program that has it
# built in a second copy.

# LuaRocks names its Lua's headers in LUA_INCDIR. They may be those of PUC Lua, which has no luajit.h.
pkg_check_modules(LUAJIT QUIET luajit)
find_path(TYCHO_LUAJIT_INCLUDE_DIR luajit.h HINTS ${LUA_INCDIR} ${LUAJIT_INCLUDE_DIRS} PATH_SUFFIXES luajit-2.1
  DOC "The folder of LuaJIT's headers")
if(NOT TYCHO_LUAJIT_INCLUDE_DIR)
  message(FATAL_ERROR "tycho: luajit.h was not found. Install LuaJIT's headers, or name their folder in "
    "TYCHO_LUAJIT_INCLUDE_DIR, or build the C library alone with -DTYCHO_LUA=OFF")
endif()

# `path` is the module's place on package.cpath, such as tycho/core.
function(tycho_add_lua_module target path)
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} SYSTEM PRIVATE ${TYCHO_LUAJIT_INCLUDE_DIR})
  target_link_options(${target} PRIVATE ${stay_loaded})
  cmake_path(GET path PARENT_PATH folder)
  cmake_path(GET path FILENAME name)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lua/${folder})
endfunction()

file(GLOB_RECURSE lua_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/lua lua/tycho/*.lua)
list(FILTER lua_files EXCLUDE REGEX "^tycho/meta/")
list(TRANSFORM lua_files PREPEND ${PROJECT_SOURCE_DIR}/lua/ OUTPUT_VARIABLE lua_paths)
list(TRANSFORM lua_files REPLACE "(/init)?\\.lua$" "" OUTPUT_VARIABLE lua_modules)
list(TRANSFORM lua_modules REPLACE "/" ".")

set(luaopen ${PROJECT_SOURCE_DIR}/src/bind/luaopen.c)
file(GLOB sources CONFIGURE_DEPENDS src/bind/*.c)
list(REMOVE_ITEM sources ${luaopen})
list(APPEND sources ${PROJECT_SOURCE_DIR}/src/ops/table/operation.c ${PROJECT_SOURCE_DIR}/src/base/thread.c)
tycho_add_library(tycho_lua lua ${sources} $<TARGET_OBJECTS:tycho_common>)
tycho_embed(tycho_lua lua_sources "${lua_modules}" "${lua_paths}")
target_include_directories(tycho_lua SYSTEM PRIVATE ${TYCHO_LUAJIT_INCLUDE_DIR})
target_link_libraries(tycho_lua PUBLIC tycho PRIVATE PkgConfig::JSON_C Threads::Threads ${CMAKE_DL_LIBS})

# Chat templates need LPeg, which a host's `package.cpath` may not lead to.
find_library(TYCHO_LPEG lpeg.so PATH_SUFFIXES lua/5.1 DOC "LPeg's module")
if(TYCHO_LPEG)
  set_property(SOURCE src/bind/c_modules.c APPEND PROPERTY COMPILE_DEFINITIONS TYCHO_LPEG="${TYCHO_LPEG}")
endif()

tycho_add_lua_module(tycho_module tycho/core ${luaopen})
target_include_directories(tycho_module PRIVATE src)
target_link_libraries(tycho_module PRIVATE tycho_lua)
