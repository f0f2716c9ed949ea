// The files of lua/tycho, which cmake/embed.cmake compiles into the library.
#ifndef TYCHO_BIND_SOURCES_H
#define TYCHO_BIND_SOURCES_H

#include "base/embedded.h"

// They are named as `require` names them.
extern const EmbeddedFiles lua_sources;

#endif
