// The internal module `tycho.tokenizer.characters`, which gives chat templates what Python knows of Unicode.
#ifndef TYCHO_TOKENIZER_BIND_CHARACTERS_H
#define TYCHO_TOKENIZER_BIND_CHARACTERS_H

#include <lua.h>

// Puts it among the loaded modules. It has no file of its own, so that only the tokenizer links utf8proc.
void register_characters(lua_State *L);

#endif
