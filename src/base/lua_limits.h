// The largest values that LuaJIT makes.
#ifndef TYCHO_BASE_LUA_LIMITS_H
#define TYCHO_BASE_LUA_LIMITS_H

enum { LONGEST_LUA_STRING = 0x7FFFFEFF, LONGEST_LUA_LIST = 1 << 27 };

#endif
