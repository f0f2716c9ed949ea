# What `cmake --install` lays down. Every path in it is relative, so the prefix can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(TYCHO_INSTALL_LMOD share/lua/5.1 CACHE STRING "Where the Lua files are installed")
set(TYCHO_INSTALL_CMOD lib/lua/5.1 CACHE STRING "Where the Lua modules are installed")
option(TYCHO_INSTALL_SYMLINKS "Link each library's shorter names to it. LuaRocks cannot deploy links" ON)
mark_as_advanced(TYCHO_INSTALL_SYMLINKS)

# The way from one installed folder to another. Each is absolute, or relative to the prefix.
function(tycho_route result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE)
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} NORMALIZE)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from})
  set(${result} ${to} PARENT_SCOPE)
endfunction()

function(tycho_install_library target package description requires)
  if(TYCHO_INSTALL_SYMLINKS)
    set(link_name ${target})
  else()
    set_target_properties(${target} PROPERTIES VERSION ${abi_version})
    set(link_name :lib${target}.so.${abi_version})
    set(links NAMELINK_SKIP)
  endif()
  install(TARGETS ${target} EXPORT tycho LIBRARY ${links} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  set(folder ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  tycho_route(to_headers ${folder} ${CMAKE_INSTALL_INCLUDEDIR})
  configure_file(cmake/package.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${folder})
endfunction()

tycho_install_library(tycho tycho "Arrays, streams and matrix products on a GPU or the CPU" "")
install(DIRECTORY include/tycho TYPE INCLUDE PATTERN lua.h EXCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})

if(TYCHO_LUA)
  tycho_install_library(tycho_lua tycho-lua "Tycho for hosts and modules of LuaJIT" "tycho = ${PROJECT_VERSION}")
  install(FILES include/tycho/lua.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tycho)
  install(DIRECTORY lua/tycho DESTINATION ${TYCHO_INSTALL_LMOD})
  install(TARGETS tycho_module tycho_tokenizer LIBRARY DESTINATION ${TYCHO_INSTALL_CMOD}/tycho)
  install(TARGETS tycho_hub LIBRARY DESTINATION ${TYCHO_INSTALL_CMOD}/tycho/hub)
  # tycho_lua_open finds the C modules from the library's own folder, in the build tree and once installed.
  tycho_route(to_modules ${CMAKE_INSTALL_LIBDIR} ${TYCHO_INSTALL_CMOD})
  set_property(SOURCE src/bind/c_modules.c APPEND PROPERTY COMPILE_DEFINITIONS
    TYCHO_BUILT_MODULES="lua" TYCHO_INSTALLED_MODULES="${to_modules}")
  tycho_route(to_libraries ${TYCHO_INSTALL_CMOD}/tycho ${CMAKE_INSTALL_LIBDIR})
  set_property(TARGET tycho_module APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
  set_property(TARGET tycho_lua APPEND PROPERTY INSTALL_RPATH $ORIGIN)

  # LuaRocks moves the command and the modules after they are installed, and so gives the ways between them itself.
  foreach(kind LMOD CMOD)
    if(NOT TYCHO_COMMAND_TO_${kind})
      tycho_route(TYCHO_COMMAND_TO_${kind} ${CMAKE_INSTALL_BINDIR} ${TYCHO_INSTALL_${kind}})
    endif()
  endforeach()
  configure_file(cmake/tycho.sh.in bin/tycho @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/tycho TYPE BIN)
endif()

set(folder ${CMAKE_INSTALL_LIBDIR}/cmake/tycho)
install(EXPORT tycho NAMESPACE tycho:: FILE tycho-targets.cmake DESTINATION ${folder})
write_basic_package_version_file(tycho-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tycho-config.cmake ${PROJECT_BINARY_DIR}/tycho-config-version.cmake DESTINATION ${folder})
