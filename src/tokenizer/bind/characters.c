// Categories and cases of characters, on utf8proc.
#include "tokenizer/bind/characters.h"

#include <lauxlib.h>
#include <utf8proc.h>

#include "files/text.h"

enum { LONGEST = 4, DOTTED_I = 0x130, CAPITAL_SHARP_S = 0x1E9E };

// Pushes the characters, with one mapping for the first and another for the rest.
static void push_mapped(lua_State *L, const int32_t *characters, ptrdiff_t count, int32_t (*first)(int32_t),
                        int32_t (*rest)(int32_t)) {
  uint8_t bytes[4 * LONGEST];
  ptrdiff_t length = 0;
  for (ptrdiff_t i = 0; i < count; i++)
    length += utf8proc_encode_char((i ? rest : first)(characters[i]), bytes + length);
  lua_pushlstring(L, (const char *)bytes, (size_t)length);
}

// describe(code): its category, then its lower, upper and title case. utf8proc maps one character to one, so
// for a letter such as ß, whose upper case is SS, the case folding supplies the characters.
static int describe(lua_State *L) {
  lua_Number code = luaL_checknumber(L, 1);
  luaL_argcheck(L, code >= 0 && code <= 0x10FFFF, 1, "no code point");
  int32_t character = (int32_t)code, folded[LONGEST];
  ptrdiff_t count = utf8proc_decompose_char(character, folded, LONGEST, UTF8PROC_CASEFOLD, NULL);
  lua_pushstring(L, utf8proc_category_string(character));
  if (character == DOTTED_I) {
    push_mapped(L, folded, count, utf8proc_tolower, utf8proc_tolower);
  } else {
    push_mapped(L, &character, 1, utf8proc_tolower, utf8proc_tolower);
  }
  if (count < 2 || count > LONGEST || character == DOTTED_I || character == CAPITAL_SHARP_S)
    folded[0] = character, count = 1;
  push_mapped(L, folded, count, utf8proc_toupper, utf8proc_toupper);
  if (utf8proc_category(utf8proc_totitle(character)) == UTF8PROC_CATEGORY_LT)
    folded[0] = character, count = 1;
  push_mapped(L, folded, count, utf8proc_totitle, utf8proc_tolower);
  return 4;
}

static int check_utf8(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_pushboolean(L, is_utf8(text, length));
  return 1;
}

void register_characters(lua_State *L) {
  static const luaL_Reg FUNCTIONS[] = {{"describe", describe}, {"is_utf8", check_utf8}, {0}};
  luaL_findtable(L, LUA_REGISTRYINDEX, "_LOADED", 0);
  luaL_newlib(L, FUNCTIONS);
  lua_setfield(L, -2, "tycho.tokenizer.characters");
  lua_pop(L, 1);
}
