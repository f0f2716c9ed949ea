rockspec_format = "3.0"
package = "tycho"
version = "0.1.0-1"

-- An archive beside this file: see docs/guide/installing.md. `luarocks make` builds the current folder instead.
source = { url = "tycho-0.1.0.tar.gz" }

description = {
  summary = "A GPU toolkit for LuaJIT",
  detailed = "Arrays, streams, events, graphs and matrix products, on CUDA or on the CPU. It needs LuaJIT 2.1, for "
    .. "chat templates LPeg, and for the `tycho` command argparse.",
  license = "MIT",
}

supported_platforms = { "linux" }

-- LuaRocks knows LuaJIT as Lua 5.1. LPeg and argparse are left out, because they are loaded on demand and may be the
-- system's.
dependencies = { "lua == 5.1" }

build = {
  type = "cmake",
  -- The C libraries and their headers go beside the module, and so follow it wherever LuaRocks deploys it.
  variables = {
    CMAKE_INSTALL_PREFIX = "$(LIBDIR)/tycho",
    CMAKE_INSTALL_BINDIR = "$(BINDIR)",
    CMAKE_INSTALL_LIBDIR = "lib",
    LUA_INCDIR = "$(LUA_INCDIR)",
    TYCHO_COMMAND_TO_CMOD = "../lib/lua/5.1",
    TYCHO_COMMAND_TO_LMOD = "../share/lua/5.1",
    TYCHO_INSTALL_CMOD = "$(LIBDIR)",
    TYCHO_INSTALL_LMOD = "$(LUADIR)",
    TYCHO_INSTALL_SYMLINKS = "OFF",
    TYCHO_TESTS = "OFF",
  },
  copy_directories = { "docs" },
}
