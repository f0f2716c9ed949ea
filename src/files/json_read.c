// Reading JSON. json-c parses it, but even its strict mode accepts or silently changes some input: duplicate
// names, zero bytes, control characters, bad UTF-8, lone surrogates, single quotes, malformed numbers and
// integers past 64 bits. So each string and number is checked on its way to the parser.
#include <errno.h>
#include <inttypes.h>
#include <json-c/json_tokener.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/prefix.h"
#include "base/printing.h"
#include "files/json.h"
#include "files/text.h"

#define DIGITS "0123456789"
#define SPACE " \t\r\n"

// json-c takes 800 bytes even for an empty object. No safetensors header within the limit has this many.
enum { MAX_OBJECTS = 2000000, MAX_DEPTH = 2048 };

typedef struct Parser {
  const char *what;
  char *text, *end;  // a zero byte follows
  char *at;          // the text is checked up to here
  char *fed;         // and parsed up to here
  json_tokener *tokener;
  bool takes_any_value;  // and not only an object
  bool finished;
  Json *result;
  size_t object_count;
  // If duplicates are refused: a tokener for names, and a list with the set of names of each open object.
  json_tokener *name_tokener;
  Json *open_objects;
} Parser;

static tycho_status invalid(const Parser *parser, const char *place, const char *cause) {
  size_t line = 1, column = 1;
  for (const char *byte = parser->text; byte < place; byte++) {
    line += *byte == '\n';
    column = *byte == '\n' ? 1 : column + !continues_character(*byte);
  }
  char near[24] = "the end";
  if (place < parser->end) {
    int length = 0;
    while (length < 16 && place[length] && !strchr("\r\n", place[length])) length++;
    while (length && continues_character(place[length])) length--;
    (void)snprintf(near, sizeof near, "'%.*s'", length, place);
  }
  return FAIL(IO, "%s is not valid JSON, at line %zu, column %zu: %s near %s", parser->what, line, column,
              cause, excerpt(near).text);
}

// A malloc that succeeds can set errno too, as when the heap cannot grow in place and it maps new pages. So
// the allocator is asked for more than json-c can have wanted: a hash table of 18 times the text so far.
static bool ran_out_of_memory(const Parser *parser) {
  if (errno != ENOMEM) return false;
  void *volatile room = malloc(20 * (size_t)(parser->at - parser->text) + (1 << 20));
  bool failed = !room;
  free(room);
  return failed;
}

// json-c 0.16 ignores a failed allocation, and crashes at the end of a value whose name it could not copy.
// Only errno tells, so the text is fed in pieces that end after each string and object.
static tycho_status feed(Parser *parser) {
  const char *piece = parser->fed;
  parser->fed = parser->at;
  if (piece == parser->at) return TYCHO_OK;
  if (parser->finished) {
    piece += strspn(piece, SPACE);
    return piece < parser->end ? invalid(parser, piece, "unexpected text after the value") : TYCHO_OK;
  }
  errno = 0;
  parser->result = json_tokener_parse_ex(parser->tokener, piece, (int)(parser->at - piece));
  enum json_tokener_error error = json_tokener_get_error(parser->tokener);
  const char *rest = piece + json_tokener_get_parse_end(parser->tokener);
  parser->finished = error == json_tokener_success;
  // After some failures it frees what it has built, and reports a success before the end of the text.
  bool gave_up = errno == ENOMEM && parser->finished && rest + strspn(rest, SPACE) < parser->end;
  if (gave_up || ran_out_of_memory(parser)) return OUT_OF_HOST_MEMORY();
  if (parser->finished || error == json_tokener_continue) return TYCHO_OK;
  return invalid(
      parser, rest,
      error == json_tokener_error_depth ? "maximum parsing depth exceeded" : json_tokener_error_desc(error));
}

// A mistake before the current token is reported first.
static tycho_status refuse(Parser *parser, const char *place, const char *cause) {
  TRY(feed(parser));
  return invalid(parser, place, cause);
}

// The UTF-16 code unit of a \u escape, or -1.
static int32_t escaped_unit(const char *escape) {
  if (!starts_with(escape, "\\u")) return -1;
  char digits[5] = {0};
  memcpy(digits, escape + 2, strnlen(escape + 2, 4));
  return strspn(digits, DIGITS "abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

int json_unicode_escape(int32_t *character, const char *text) {
  enum { HIGH = 0xD800, LOW = 0xDC00, HALF = 0x400, ESCAPE = 6 };
  int32_t high = *character = escaped_unit(text);
  if (high < HIGH || high >= LOW + HALF) return high < 0 ? 0 : ESCAPE;
  int32_t low = escaped_unit(text + ESCAPE);
  bool is_pair = high < LOW && low >= LOW && low < LOW + HALF;
  *character = is_pair ? 0x10000 + (high - HIGH) * HALF + low - LOW : -1;
  return is_pair ? 2 * ESCAPE : ESCAPE;
}

static void write_four_bytes(char **to, int32_t character) {
  *(*to)++ = (char)(0xF0 | character >> 18);
  for (int shift = 12; shift >= 0; shift -= 6) *(*to)++ = (char)(0x80 | (character >> shift & 0x3F));
}

// json-c turns some surrogate pairs into U+FFFD, so they are rewritten in place as UTF-8. Spaces after the
// string keep the rest of the text where it is.
static tycho_status check_string(Parser *parser) {
  char *from = parser->at + 1, *to = from;
  while (*from != '"') {
    int32_t character = -1;
    int escape_length = *from == '\\' ? json_unicode_escape(&character, from) : 0;
    if (character > 0xFFFF) {
      write_four_bytes(&to, character);
      from += escape_length;
      continue;
    }
    if (escape_length && character < 0) return refuse(parser, from, "lone surrogate");
    if (character == 0)
      return FAIL(IO, "%s has a string with a zero byte, at its byte %td", parser->what, from - parser->text);
    if (from == parser->end) return refuse(parser, from, "unfinished string");
    if ((uint8_t)*from < ' ') return refuse(parser, from, "control character in a string");
    int length = starts_with(from, "\\\\") || starts_with(from, "\\\"") ? 2 : utf8_character_length(from);
    if (!length) return refuse(parser, from, "invalid UTF-8");
    while (length--) *to++ = *from++;
  }
  *to = '"';
  memset(to + 1, ' ', (size_t)(from - to));
  parser->at = from + 1;
  return TYCHO_OK;
}

static tycho_status add_name(Parser *parser, const char *string) {
  errno = 0;
  Json *value = json_tokener_parse_ex(parser->name_tokener, string, (int)(parser->at - string) + 1);
  bool is_whole = !ran_out_of_memory(parser);
  Json *names = json_item(parser->open_objects, json_length(parser->open_objects) - 1);
  const char *name = is_whole ? json_text(value) : NULL;
  tycho_status status = TYCHO_OK;
  if (name && json_has(names, name)) {
    status = FAIL(IO, "%s has a duplicate name, at its byte %td: '%s'", parser->what, string - parser->text,
                  excerpt(name).text);
  } else if (!name || json_object_object_add(names, name, NULL) != 0) {
    status = OUT_OF_HOST_MEMORY();
  }
  json_release(value);
  return status;
}

static tycho_status read_string(Parser *parser) {
  enum { LONGEST_PIECE = 4096 };  // without memory, json-c would go on trying for every byte
  char *string = parser->at;
  TRY(check_string(parser));
  char *end = parser->at;
  for (parser->at = string; parser->at < end;) {
    parser->at += end - parser->at < LONGEST_PIECE ? end - parser->at : LONGEST_PIECE;
    TRY(feed(parser));
  }
  bool is_name = json_length(parser->open_objects) && parser->at[strspn(parser->at, SPACE)] == ':';
  return is_name ? add_name(parser, string) : TYCHO_OK;
}

// json-c clamps an integer that is too large, so an exponent takes the place of its last two digits. They lie
// beyond the precision of a double.
static tycho_status read_number(Parser *parser) {
  char *number = parser->at, *digits = number + (*number == '-');
  size_t whole = strspn(digits, DIGITS);
  char *rest = digits + whole;
  bool valid = whole ? whole == 1 || *digits != '0' : starts_with(digits, "Infinity");
  if (!valid || (*rest == '.' && !strspn(rest + 1, DIGITS)))
    return refuse(parser, number, "malformed number");
  parser->at = rest + strspn(rest, DIGITS ".eE+-");
  if (parser->at > rest) return TYCHO_OK;
  errno = 0;
  (void)strtoll(number, NULL, 10);
  if (errno == ERANGE) rest[-2] = 'e', rest[-1] = '2';
  return TYCHO_OK;
}

static tycho_status open_object(Parser *parser) {
  if (++parser->object_count > MAX_OBJECTS)
    return FAIL(IO, "%s has more than %d objects, which is the limit", parser->what, MAX_OBJECTS);
  parser->at++;
  TRY(feed(parser));
  bool added = !parser->open_objects || json_append(parser->open_objects, json_object_new_object());
  return added ? TYCHO_OK : OUT_OF_HOST_MEMORY();
}

static tycho_status close_object(Parser *parser) {
  parser->at++;
  size_t depth = json_length(parser->open_objects);
  if (depth) json_object_array_del_idx(parser->open_objects, depth - 1, 1);
  return feed(parser);
}

static tycho_status read_token(Parser *parser) {
  switch (*parser->at) {
    case '"': return read_string(parser);
    case '{': return open_object(parser);
    case '}': return close_object(parser);
    case '\'':
    case '\0': return refuse(parser, parser->at, "unexpected character");
    default: return read_number(parser);
  }
}

static tycho_status parse(Parser *parser) {
  json_tokener_set_flags(parser->tokener, JSON_TOKENER_STRICT);
  if (parser->name_tokener) json_tokener_set_flags(parser->name_tokener, JSON_TOKENER_ALLOW_TRAILING_CHARS);
  char *first = parser->text + strspn(parser->text, SPACE);
  bool needs_object = !parser->takes_any_value;
  if (needs_object && *first == '[') return FAIL(IO, "%s must be a JSON object, got an array", parser->what);
  if (needs_object && *first != '{') return invalid(parser, first, "'{' expected");
  while ((parser->at += strcspn(parser->at, "\"{}'-" DIGITS)) < parser->end) TRY(read_token(parser));
  TRY(feed(parser));
  if (parser->finished) return TYCHO_OK;
  if (*first == '{') return invalid(parser, parser->end, "'}' expected");
  parser->at++;  // only the zero byte ends a bare number or word
  return feed(parser);
}

static tycho_status parse_text(Json **object, Parser *parser, Duplicates duplicates) {
  parser->tokener = json_tokener_new_ex(MAX_DEPTH);
  if (duplicates == REFUSE_DUPLICATES) {
    parser->name_tokener = json_tokener_new();
    parser->open_objects = json_object_new_array();
  }
  bool ready =
      parser->tokener && (duplicates != REFUSE_DUPLICATES || (parser->name_tokener && parser->open_objects));
  locale_t previous = c_locale_enter();  // or json-c would build a locale for every piece
  tycho_status status = ready ? parse(parser) : (tycho_status)OUT_OF_HOST_MEMORY();
  c_locale_leave(previous);
  if (parser->tokener) json_tokener_free(parser->tokener);
  if (parser->name_tokener) json_tokener_free(parser->name_tokener);
  json_release(parser->open_objects);
  if (status) json_release(parser->result);
  if (!status) *object = parser->result;
  return status;
}

// Changes the text, and frees it.
static tycho_status parse_own_text(Json **object, char *text, size_t size, Parser parser,
                                   Duplicates duplicates) {
  parser.text = parser.at = parser.fed = text;
  parser.end = text + size;
  tycho_status status = parse_text(object, &parser, duplicates);
  free(text);
  return status;
}

static tycho_status parse_copy(Json **object, const char *text, size_t size, Parser parser) {
  char *copy = calloc(size + 1, 1);
  if (!copy) return OUT_OF_HOST_MEMORY();
  return parse_own_text(object, memcpy(copy, text, size), size, parser, LAST_DUPLICATE_HOLDS);
}

tycho_status parse_json_text(Json **object, const char *text, size_t size, const char *what) {
  return parse_copy(object, text, size, (Parser){.what = what});
}

tycho_status parse_json_value(Json **value, const char *text, size_t size, const char *what) {
  if (size > MAX_JSON_BYTES)
    return FAIL(IO, "%s has %zu bytes, and the limit is %d", what, size, MAX_JSON_BYTES);
  size_t start = (size_t)byte_order_mark_size(text);
  return parse_copy(value, text + start, size - start, (Parser){.what = what, .takes_any_value = true});
}

static tycho_status read_range(char **text, const Source *source, int64_t offset, int64_t size) {
  char *bytes = malloc((size_t)size + 1);
  if (!bytes) return OUT_OF_HOST_MEMORY();
  bytes[size] = '\0';
  tycho_status status = source_read(source, bytes, offset, (size_t)size);
  if (status) free(bytes);
  if (!status) *text = bytes;
  return status;
}

tycho_status source_read_json(Json **object, const Source *source, int64_t offset, int64_t size,
                              const char *what, Duplicates duplicates) {
  char *text = NULL;
  TRY(read_range(&text, source, offset, size));
  return parse_own_text(object, text, (size_t)size, (Parser){.what = what}, duplicates);
}

static tycho_status read_whole(char **text, size_t *size, const Source *source, const char *what) {
  if (source->size > MAX_JSON_BYTES) {
    return FAIL(IO, "%s has %" PRId64 " bytes, and the limit is %d", what, source->size, MAX_JSON_BYTES);
  }
  char head[sizeof BYTE_ORDER_MARK] = {0};
  if (source->size >= (int64_t)sizeof head - 1) TRY(source_read(source, head, 0, sizeof head - 1));
  if (starts_with(head, "\xFF\xFE") || starts_with(head, "\xFE\xFF"))
    return FAIL(IO, "%s is UTF-16 text; save it as UTF-8", what);
  int start = byte_order_mark_size(head);
  *size = (size_t)(source->size - start);
  return read_range(text, source, start, source->size - start);
}

tycho_status source_read_json_file(Json **object, const Source *source, const char *what,
                                   Duplicates duplicates) {
  char *text = NULL;
  size_t size = 0;
  TRY(read_whole(&text, &size, source, what));
  return parse_own_text(object, text, size, (Parser){.what = what}, duplicates);
}

tycho_status read_json_text(char **text, size_t *size, const char *path) {
  Source source;
  TRY(source_open(&source, path));
  tycho_status status = read_whole(text, size, &source, "it");
  source_close(&source);
  return status;
}

tycho_status read_json_file(Json **object, const char *path, Duplicates duplicates) {
  char *text = NULL;
  size_t size = 0;
  TRY(read_json_text(&text, &size, path));
  return parse_own_text(object, text, size, (Parser){.what = "it"}, duplicates);
}
