// A scanner finds the two tables and reads them strictly. It only skips the rest of the text, which goes to
// the JSON parser. That parser also words the message for any mistake in the syntax.
#include "tokenizer/tables.h"

#include <math.h>
#include <stdlib.h>

#include "tokenizer/settings.h"

#define SYNTAX_ERROR() FAIL(IO, "it is not valid JSON")

typedef struct Scanner {
  Tables *tables;
  const char *at;
  Buffer rest;         // the text without the contents of the tables
  const char *copied;  // up to here
} Scanner;

// Reads a value. `name` is its member's, or empty in a list.
typedef tycho_status Reader(Scanner *scanner, Span name);

Excerpt excerpt_of(Text text) {
  char head[sizeof(Excerpt)] = {0};
  memcpy(head, text.bytes, text.length < sizeof head ? text.length : sizeof head - 1);
  return excerpt(head);
}

static char peek(Scanner *scanner) {
  const char *at = scanner->at;
  while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t') at++;
  scanner->at = at;
  return *at;
}

static bool accept(Scanner *scanner, char expected) {
  bool found = peek(scanner) == expected;
  scanner->at += found;
  return found;
}

// Its character, or -1.
static int32_t read_escape(Scanner *scanner) {
  static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
  const char *letter = memchr(LETTERS, scanner->at[1], sizeof LETTERS - 1);
  if (letter) {
    scanner->at += 2;
    return MEANINGS[letter - LETTERS];
  }
  int32_t character = -1;
  scanner->at += json_unicode_escape(&character, scanner->at);
  return character;
}

static const char *skip_unescaped(const char *at) {
  for (int length; (uint8_t)*at >= ' ' && *at != '"' && *at != '\\'; at += length) {
    length = (uint8_t)*at < 0x80 ? 1 : utf8_character_length(at);
    if (!length) break;
  }
  return at;
}

static tycho_status read_string(Scanner *scanner, Span *span) {
  if (!accept(scanner, '"')) return SYNTAX_ERROR();
  Buffer *strings = &scanner->tables->strings;
  size_t start = strings->size;
  for (;;) {
    const char *run = scanner->at;
    scanner->at = skip_unescaped(run);
    TRY(buffer_append(strings, run, (size_t)(scanner->at - run)));
    if (*scanner->at == '"') break;
    int32_t character = *scanner->at == '\\' ? read_escape(scanner) : -1;
    if (character < 0) return SYNTAX_ERROR();
    TRY(buffer_append_text(strings, spell_character((char[4]){0}, character)));
  }
  scanner->at++;
  *span = (Span){(uint32_t)start, (uint32_t)(strings->size - start)};
  return TYCHO_OK;
}

typedef struct Number {
  bool is_negative, is_integer;
  uint64_t significand;
  int exponent;
} Number;

// Digits beyond the 64 bits are dropped. Returns how many there were in all.
static size_t read_digits(Scanner *scanner, Number *number, bool is_fraction) {
  const char *start = scanner->at;
  for (bool is_full = false; *scanner->at >= '0' && *scanner->at <= '9'; scanner->at++) {
    uint64_t digit = (uint64_t)(*scanner->at - '0');
    is_full |= number->significand > (UINT64_MAX - digit) / 10;
    if (!is_full) number->significand = 10 * number->significand + digit;
    number->exponent += is_full - is_fraction;
  }
  return (size_t)(scanner->at - start);
}

static bool read_exponent(Scanner *scanner, Number *number) {
  enum { BEYOND_ANY_DOUBLE = 100000 };
  Number power = {.is_negative = *scanner->at == '-'};
  scanner->at += power.is_negative || *scanner->at == '+';
  if (!read_digits(scanner, &power, false)) return false;
  int size = power.significand < BEYOND_ANY_DOUBLE ? (int)power.significand : BEYOND_ANY_DOUBLE;
  number->exponent += power.is_negative ? -size : size;
  return true;
}

static bool read_number(Scanner *scanner, Number *number) {
  *number = (Number){.is_negative = accept(scanner, '-')};
  char first = *scanner->at;
  size_t count = read_digits(scanner, number, false);
  if (!count || (first == '0' && count > 1)) return false;
  const char *end = scanner->at;
  if (*scanner->at == '.' && (scanner->at++, !read_digits(scanner, number, true))) return false;
  if ((*scanner->at | ' ') == 'e' && (scanner->at++, !read_exponent(scanner, number))) return false;
  number->is_integer = scanner->at == end && !number->exponent && number->significand <= INT64_MAX;
  return true;
}

// `tokenizers` rounds twice, like this. The last bit of a score decides between equally good ways to cut a
// word.
static double to_score(Number number) {
  double size = (double)number.significand, scale = pow(10, abs(number.exponent));
  if (number.significand) size = number.exponent < 0 ? size / scale : size * scale;
  return number.is_negative ? -size : size;
}

// Calls `read` for each member or item of the object or list that starts here.
static tycho_status read_contents(Scanner *scanner, Reader *read) {
  char closing = *scanner->at++ == '{' ? '}' : ']';
  if (accept(scanner, closing)) return TYCHO_OK;
  do {
    Span name = {0};
    if (closing == '}') TRY(read_string(scanner, &name));
    if (closing == '}' && !accept(scanner, ':')) return SYNTAX_ERROR();
    TRY(read(scanner, name));
  } while (accept(scanner, ','));
  return accept(scanner, closing) ? TYCHO_OK : SYNTAX_ERROR();
}

static tycho_status read_numbered_token(Scanner *scanner, Span name) {
  Number id;
  if (!read_number(scanner, &id) || !id.is_integer) {
    Excerpt token = excerpt_of(buffer_span(&scanner->tables->strings, name));
    return blame_entry(FAIL(IO, "the id must be an integer"), "token", token.text);
  }
  Entry entry = {.spelling = name, .id = id.is_negative ? -(int64_t)id.significand : (int64_t)id.significand};
  return BUFFER_PUSH(&scanner->tables->entries, Entry, entry);
}

static tycho_status read_scored_token(Scanner *scanner, Span name) {
  Buffer *entries = &scanner->tables->entries;
  Number score;
  if (accept(scanner, '[') && peek(scanner) == '"') {
    TRY(read_string(scanner, &name));
    if (accept(scanner, ',') && read_number(scanner, &score) && accept(scanner, ']'))
      return BUFFER_PUSH(entries, Entry, {.spelling = name, .score = to_score(score)});
  }
  return FAIL(IO, "token %zu: expected [\"token\", score]", BUFFER_COUNT(entries, Entry));
}

static tycho_status refuse_merge(const Tables *tables) {
  return FAIL(IO, "merge %zu: expected \"left right\" or [\"left\", \"right\"]",
              BUFFER_COUNT(&tables->merges, Halves));
}

static tycho_status read_merge_line(Scanner *scanner) {
  Tables *tables = scanner->tables;
  Span span;
  TRY(read_string(scanner, &span));
  Text line = buffer_span(&tables->strings, span);
  // The heading of merges.txt, which some converters copied.
  if (text_starts_with(line, text_of("#version"))) return TYCHO_OK;
  const char *space = memchr(line.bytes, ' ', line.length);
  if (!space || space != memrchr(line.bytes, ' ', line.length)) return refuse_merge(tables);
  uint32_t length = (uint32_t)(space - line.bytes);
  return BUFFER_PUSH(&tables->merges, Halves,
                     {{span.start, length}, {span.start + length + 1, span.length - length - 1}});
}

static tycho_status read_merge(Scanner *scanner, Span name) {
  if (peek(scanner) == '"') return read_merge_line(scanner);
  Halves halves;
  if (!accept(scanner, '[') || peek(scanner) != '"') return refuse_merge(scanner->tables);
  TRY(read_string(scanner, &halves.left));
  if (!accept(scanner, ',') || peek(scanner) != '"') return refuse_merge(scanner->tables);
  TRY(read_string(scanner, &halves.right));
  return accept(scanner, ']') ? BUFFER_PUSH(&scanner->tables->merges, Halves, halves)
                              : refuse_merge(scanner->tables);
}

// As in `tokenizers`, the last of two members with one name holds.
static tycho_status read_table(Scanner *scanner, Buffer *list, Reader *read) {
  list->size = 0;
  TRY(buffer_append(&scanner->rest, scanner->copied, (size_t)(scanner->at + 1 - scanner->copied)));
  TRY(blame_setting(read_contents(scanner, read), "model"));
  scanner->copied = scanner->at - 1;
  return TYCHO_OK;
}

// Stops at the comma or bracket after the value.
static tycho_status skip_value(Scanner *scanner) {
  for (size_t depth = 0;;) {
    scanner->at += strcspn(scanner->at, "\"{}[],");
    char next = *scanner->at;
    bool opens = next == '{' || next == '[', closes = next == '}' || next == ']';
    if (!next) return SYNTAX_ERROR();
    if (!depth && (closes || next == ',')) return TYCHO_OK;
    depth = depth + opens - closes;
    if (next == '"') {
      TRY(read_string(scanner, &(Span){0}));
    } else {
      scanner->at++;
    }
  }
}

static bool is_at(Scanner *scanner, Span name, const char *key, char opening) {
  return peek(scanner) == opening && text_equals(buffer_span(&scanner->tables->strings, name), text_of(key));
}

static tycho_status read_model_member(Scanner *scanner, Span name) {
  Tables *tables = scanner->tables;
  if (is_at(scanner, name, "vocab", '{')) return read_table(scanner, &tables->entries, read_numbered_token);
  if (is_at(scanner, name, "vocab", '[')) return read_table(scanner, &tables->entries, read_scored_token);
  return is_at(scanner, name, "merges", '[') ? read_table(scanner, &tables->merges, read_merge)
                                             : skip_value(scanner);
}

static tycho_status read_root_member(Scanner *scanner, Span name) {
  return is_at(scanner, name, "model", '{') ? read_contents(scanner, read_model_member) : skip_value(scanner);
}

static tycho_status scan(Scanner *scanner, Json **root, Text text) {
  if (peek(scanner) != '{') return SYNTAX_ERROR();
  TRY(read_contents(scanner, read_root_member));
  TRY(buffer_append(&scanner->rest, scanner->copied, (size_t)(text.bytes + text.length - scanner->copied)));
  return parse_json_text(root, scanner->rest.data, scanner->rest.size, "it");
}

tycho_status tables_parse(Tables *tables, Json **root, Text text) {
  Scanner scanner = {.tables = tables, .at = text.bytes, .copied = text.bytes};
  tycho_status status = scan(&scanner, root, text);
  buffer_free(&scanner.rest);
  if (status != TYCHO_ERROR_IO) return status;
  // If the whole text parses, the scanner's message stays.
  Json *whole = NULL;
  TRY(parse_json_text(&whole, text.bytes, text.length, "it"));
  json_release(whole);
  return status;
}

void tables_free(Tables *tables) {
  buffer_free(&tables->strings);
  buffer_free(&tables->entries);
  buffer_free(&tables->merges);
}
