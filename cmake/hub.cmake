# Defines `tycho_hub`, the module `tycho.hub.native`, which is loaded for the first download.
#
# It needs neither of Tycho's libraries, and they need neither libcurl nor OpenSSL.

# libcurl has had curl_multi_poll and has read Retry-After since 7.66.
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl>=7.66)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto>=1.1)

file(GLOB sources CONFIGURE_DEPENDS src/hub/*.c)
tycho_add_lua_module(tycho_hub tycho/hub/native ${sources} src/files/descriptors.c)
target_include_directories(tycho_hub PRIVATE include src)
target_link_libraries(tycho_hub PRIVATE PkgConfig::CURL PkgConfig::CRYPTO Threads::Threads)

set(exports ${CMAKE_CURRENT_LIST_DIR}/module_exports.map)
target_link_options(tycho_hub PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(tycho_hub PROPERTIES LINK_DEPENDS ${exports})
