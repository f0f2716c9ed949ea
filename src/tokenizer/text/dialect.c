// Each construct is copied, respelled or refused. Whether the whole is well formed is for PCRE2 to say.
#include "tokenizer/text/dialect.h"

#include <strings.h>

#include "base/prefix.h"
#include "files/text.h"
#include "tokenizer/text/additions.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define PUNCTUATION " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

typedef struct Translation {
  Buffer *result;
  const char *rest;  // of the pattern
  int class_depth;
} Translation;

static bool is_at(const Translation *t, const char *prefix) {
  return starts_with(t->rest, prefix);
}

static bool is_one_of(char character, const char *set) {
  return character && strchr(set, character);
}

static tycho_status replace(Translation *t, size_t length, const char *replacement) {
  t->rest += length;
  return buffer_append(t->result, replacement, strlen(replacement));
}

static tycho_status copy(Translation *t, size_t length) {
  t->rest += length;
  return buffer_append(t->result, t->rest - length, length);
}

static tycho_status refuse(const Translation *t) {
  return FAIL(UNSUPPORTED, "the pattern's syntax at '%s' is not supported", excerpt(t->rest).text);
}

// Replaces `length` bytes with a general category, which takes in the characters that PCRE2 may not know.
static tycho_status translate_category(Translation *t, size_t length, Text name, bool negated) {
  // PCRE2 cannot subtract within a class.
  if (negated && t->class_depth) return refuse(t);
  if (!t->class_depth) TRY(replace(t, 0, negated ? "[^" : "["));
  TRY(replace(t, length, "\\p{"));
  TRY(buffer_append(t->result, name.bytes, name.length));
  TRY(replace(t, 0, "}"));
  TRY(append_additions(t->result, name));
  return t->class_depth ? TYCHO_OK : replace(t, 0, "]");
}

// Such as \p{Lu} or \P{Han}.
static tycho_status translate_property(Translation *t) {
  size_t length = strcspn(t->rest, "}");
  if (t->rest[2] != '{' || !t->rest[length]) return refuse(t);
  bool has_caret = t->rest[3] == '^';
  size_t opening = has_caret ? 4 : 3;
  Text name = {t->rest + opening, length - opening};
  if (name.length <= 2 && is_one_of(*name.bytes, "CLMNPSZ"))
    return translate_category(t, length + 1, name, has_caret != (t->rest[1] == 'P'));
  TRY(copy(t, opening));
  // Without this, PCRE2 counts the characters that a script only shares.
  TRY(replace(t, 0, "sc:"));
  return copy(t, name.length + 1);
}

// Oniguruma's word characters. Outside a class they also take in the superscripts and fractions of Latin-1.
static tycho_status translate_word(Translation *t, size_t length, bool negated) {
  if (negated && t->class_depth) return refuse(t);
  if (!t->class_depth) TRY(replace(t, 0, negated ? "[^" : "["));
  TRY(replace(t, length, "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"));
  for (const char *const *name = (const char *const[]){"L", "M", "Nd", NULL}; *name; name++)
    TRY(append_additions(t->result, text_of(*name)));
  return t->class_depth ? TYCHO_OK : replace(t, 0, "\\xB2\\xB3\\xB9\\xBC-\\xBE]");
}

// A condition: after a word character the next must be none, and after any other it must be one.
static tycho_status translate_boundary(Translation *t, bool negated) {
  if (t->class_depth) return refuse(t);
  const char *const openings[] = {"(?(?<=", negated ? ")(?=" : ")(?!", negated ? ")|(?!" : ")|(?="};
  for (size_t i = 0; i < sizeof openings / sizeof *openings; i++) {
    TRY(replace(t, 0, openings[i]));
    TRY(translate_word(t, 0, false));
  }
  return replace(t, 2, "))");
}

static tycho_status translate_escape(Translation *t) {
  char letter = t->rest[1];
  if (is_one_of(letter, PUNCTUATION "\r\n\taefnrtAz")) return copy(t, 2);
  switch (letter) {
    case 'p':
    case 'P': return translate_property(t);
    case 'd':
    case 'D': return translate_category(t, 2, text_of("Nd"), letter == 'D');
    case 'w':
    case 'W': return translate_word(t, 2, letter == 'W');
    case 'b':
    case 'B': return translate_boundary(t, letter == 'B');
    // PCRE2's own \s has U+180E.
    case 's': return replace(t, 2, "\\p{White_Space}");
    case 'S': return replace(t, 2, "\\P{White_Space}");
    case 'v': return replace(t, 2, "\\x0B");
    case 'u':
      if (strspn(t->rest + 2, HEX_DIGITS) < 4) return refuse(t);
      TRY(replace(t, 2, "\\x{"));
      TRY(copy(t, 4));
      return replace(t, 0, "}");
    case 'x':
      if (t->rest[2] == '{') return copy(t, 3);
      // From \x80 on, Oniguruma means a byte.
      return is_one_of(t->rest[2], "01234567") ? copy(t, 2) : refuse(t);
    default: return refuse(t);
  }
}

// A class within a class adds its members, so its brackets can go.
static tycho_status translate_in_class(Translation *t) {
  if (is_at(t, "&&") || is_at(t, "-[") || is_at(t, "[^") || is_at(t, "[:") || is_at(t, "[-") ||
      is_at(t, "[]")) {
    return refuse(t);
  }
  if (t->class_depth > 1 && (is_at(t, "-]") || is_at(t, "]-"))) return refuse(t);
  if (is_at(t, "^")) return replace(t, 1, "\\^");
  if (is_at(t, "[")) t->class_depth++;
  if (is_at(t, "]")) t->class_depth--;
  return is_one_of(*t->rest, "[]") && t->class_depth ? replace(t, 1, "") : copy(t, 1);
}

static tycho_status open_class(Translation *t) {
  size_t length = is_at(t, "[^") ? 2 : 1;
  t->class_depth = 1;
  return copy(t, length + (t->rest[length] == ']'));  // which, coming first, is a member
}

// Enough for lists of contractions. Ignoring case, Oniguruma also takes one character for two, such as U+00DF
// for "ss", and the libraries differ on whether it reaches a property.
static tycho_status open_caseless_group(Translation *t) {
  static const char *const LIGATURES[] = {"ff", "fi", "fl", "ss", "st", NULL};
  size_t start = strlen("(?i:"), stop = start + strspn(t->rest + start, LETTERS "'|[]");
  if (t->rest[stop] != ')') return refuse(t);
  for (size_t i = start; i < stop; i++) {
    for (const char *const *pair = LIGATURES; *pair; pair++) {
      if (strncasecmp(t->rest + i, *pair, 2) == 0) return refuse(t);
    }
  }
  return copy(t, start);
}

static tycho_status open_group(Translation *t) {
  static const char *const OPENINGS[] = {"(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>", NULL};
  if (is_at(t, "(?i:")) return open_caseless_group(t);
  for (const char *const *opening = OPENINGS; *opening; opening++) {
    if (is_at(t, *opening)) return copy(t, strlen(*opening));
  }
  return is_one_of(t->rest[1], "?*") ? refuse(t) : copy(t, 1);
}

// Oniguruma reads {n,m}+ and {n}? as a repeat of a repeat.
static tycho_status translate_interval(Translation *t) {
  if (is_at(t, "{,") && is_one_of(t->rest[2], DIGITS)) return refuse(t);
  size_t length = 1 + strspn(t->rest + 1, DIGITS ",");
  if (length == 1 || t->rest[length] != '}') return replace(t, 1, "\\{");
  bool is_exact = !memchr(t->rest, ',', length);
  return is_one_of(t->rest[length + 1], is_exact ? "+?" : "+") ? refuse(t) : copy(t, length + 1);
}

static tycho_status translate_next(Translation *t) {
  if (*t->rest == '\\') return translate_escape(t);
  if (t->class_depth) return translate_in_class(t);
  switch (*t->rest) {
    case '[': return open_class(t);
    case '(': return open_group(t);
    case '{': return translate_interval(t);
    default: return copy(t, 1);
  }
}

tycho_status translate_pattern(Buffer *result, const char *pattern) {
  Translation translation = {.result = result, .rest = pattern};
  while (*translation.rest) TRY(translate_next(&translation));
  return TYCHO_OK;
}
