// Reading and writing the header of a .npy file.
#include "io/npy/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/prefix.h"
#include "base/shape.h"
#include "files/text.h"

enum {
  VERSION_AT = 6,
  LENGTH_AT = 8,
  MAX_HEADER_BYTES = 1 << 20,
  DATA_ALIGNMENT = 64,
  GROWTH_DIGITS = 21,  // NumPy leaves room for the first dimension to grow in place
};

static const char *const CODES[] = {
    [TYCHO_FLOAT64] = "f8", [TYCHO_FLOAT32] = "f4", [TYCHO_FLOAT16] = "f2", [TYCHO_INT8] = "i1",
    [TYCHO_INT16] = "i2",   [TYCHO_INT32] = "i4",   [TYCHO_INT64] = "i8",   [TYCHO_UINT8] = "u1",
    [TYCHO_UINT16] = "u2",  [TYCHO_UINT32] = "u4",  [TYCHO_UINT64] = "u8",  [TYCHO_BOOL] = "b1",
};

typedef struct Word {
  char text[64];
} Word;

static void skip_space(const char **at) {
  *at += strspn(*at, " \t\r\n");
}

static bool accept(const char **at, const char *token) {
  skip_space(at);
  if (!starts_with(*at, token)) return false;
  *at += strlen(token);
  return true;
}

static tycho_status malformed(const char *at, const char *expected) {
  if (!*at) return FAIL(IO, "the header is malformed: expected %s, got its end", expected);
  Word found;
  (void)snprintf(found.text, sizeof found.text, "%.20s", at);
  return FAIL(IO, "the header is malformed: expected %s, got \"%s\"", expected, excerpt(found.text).text);
}

static tycho_status parse_string(Word *word, const char **at) {
  skip_space(at);
  const char *end = **at == '\'' || **at == '"' ? strchr(*at + 1, **at) : NULL;
  if (!end) return malformed(*at, "a string");
  (void)snprintf(word->text, sizeof word->text, "%.*s", (int)(end - *at - 1), *at + 1);
  *at = end + 1;
  return TYCHO_OK;
}

static const char *explain_dtype(char kind) {
  switch (kind) {
    case 'O':
      return "it is an object array, a pickle, which is never loaded because it can run code; save a "
             "numeric array instead";
    case 'c': return "Tycho has no complex dtype; save the real and imaginary parts";
    case 'S':
    case 'U': return "Tycho has no string dtype";
    case 'M':
    case 'm': return "Tycho has no datetime or timedelta dtype; save it as int64";
    case 'V': return "it is untyped bytes, as NumPy stores bfloat16 and float8; save those as .safetensors";
    default: return "Tycho reads bool, integers of 1 to 8 bytes and floats of 2 to 8";
  }
}

static tycho_status parse_dtype(Stored *stored, const char **at) {
  if (accept(at, "[") || accept(at, "(")) {
    return FAIL(IO, "cannot load a structured dtype; save each field as an array of its own");
  }
  Word word;
  TRY(parse_string(&word, at));
  const char *code = word.text + (strspn(word.text, "<>|=") > 0);
  stored->big_endian = word.text[0] == '>';
  for (size_t dtype = 0; dtype < sizeof CODES / sizeof *CODES; dtype++) {
    if (!CODES[dtype] || strcmp(code, CODES[dtype]) != 0) continue;
    stored->dtype = (tycho_dtype)dtype;
    return TYCHO_OK;
  }
  return FAIL(IO, "cannot load the dtype '%s': %s", excerpt(word.text).text, explain_dtype(code[0]));
}

static tycho_status parse_order(Stored *stored, const char **at) {
  stored->fortran_order = accept(at, "True");
  return stored->fortran_order || accept(at, "False") ? TYCHO_OK : malformed(*at, "True or False");
}

static tycho_status parse_shape(Stored *stored, const char **at) {
  tycho_shape *shape = &stored->shape;
  if (!accept(at, "(")) return malformed(*at, "a tuple for the shape");
  while (!accept(at, ")")) {
    if (**at < '0' || **at > '9') return malformed(*at, "a dimension of 0 or more");
    if (shape->rank == TYCHO_MAX_RANK) {
      return FAIL(IO, "the shape has more than %d dimensions, the most that an array has", TYCHO_MAX_RANK);
    }
    char *end = NULL;
    errno = 0;
    shape->dims[shape->rank++] = strtoll(*at, &end, 10);
    if (errno) return FAIL(IO, "a dimension of the shape is too large");
    *at = end + (*end == 'L');  // Python 2 marks its long integers
    if (!accept(at, ",") && **at != ')') return malformed(*at, "',' or ')'");
  }
  return TYCHO_OK;
}

static const struct {
  const char *key;
  tycho_status (*parse)(Stored *stored, const char **at);
} FIELDS[] = {{"descr", parse_dtype}, {"fortran_order", parse_order}, {"shape", parse_shape}};

enum { FIELD_COUNT = sizeof FIELDS / sizeof *FIELDS };

static tycho_status parse_field(Stored *stored, bool *seen, const char **at) {
  Word key;
  TRY(parse_string(&key, at));
  if (!accept(at, ":")) return malformed(*at, "':'");
  for (int i = 0; i < FIELD_COUNT; i++) {
    if (strcmp(key.text, FIELDS[i].key) != 0) continue;
    if (seen[i]) return FAIL(IO, "the header has the key '%s' twice", key.text);
    seen[i] = true;
    return FIELDS[i].parse(stored, at);
  }
  return FAIL(IO, "the header has the unknown key '%s'", excerpt(key.text).text);
}

static tycho_status parse_header(Stored *stored, const char *at) {
  bool seen[FIELD_COUNT] = {0};
  if (!accept(&at, "{")) return malformed(at, "'{'");
  while (!accept(&at, "}")) {
    TRY(parse_field(stored, seen, &at));
    if (!accept(&at, ",") && *at != '}') return malformed(at, "',' or '}'");
  }
  skip_space(&at);
  if (*at) return malformed(at, "only spaces after '}'");
  for (int i = 0; i < FIELD_COUNT; i++) {
    if (!seen[i]) return FAIL(IO, "the header lacks the key '%s'", FIELDS[i].key);
  }
  return stored_measure(stored);
}

static tycho_status read_prefix(void *field, size_t size, const Source *source, int64_t offset) {
  if (offset + (int64_t)size <= source->size) return source_read(source, field, offset, size);
  return FAIL(IO, "the file is truncated: it ends after %" PRId64 " bytes, before its header", source->size);
}

static tycho_status locate_header(int64_t *start, uint32_t *length, const Source *source) {
  uint8_t version[2] = {0};
  TRY(read_prefix(version, sizeof version, source, VERSION_AT));
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    return FAIL(IO, "the .npy version must be 1.0, 2.0 or 3.0, got %d.%d", version[0], version[1]);
  }
  size_t width = version[0] == 1 ? 2 : 4;
  TRY(read_prefix(length, width, source, LENGTH_AT));
  *start = LENGTH_AT + (int64_t)width;
  if (*length > MAX_HEADER_BYTES) {
    return FAIL(IO, "the header claims %" PRIu32 " bytes, and the limit is %d", *length, MAX_HEADER_BYTES);
  }
  if (*length <= source->size - *start) return TYCHO_OK;
  return FAIL(IO, "the file is truncated: its header needs %" PRIu32 " bytes, and %" PRId64 " are there",
              *length, source->size - *start);
}

tycho_status npy_read_header(Stored *stored, const Source *source) {
  int64_t start = 0;
  uint32_t length = 0;
  TRY(locate_header(&start, &length, source));
  *stored = (Stored){.offset = start + length};
  char *text = calloc((size_t)length + 1, 1);
  if (!text) return OUT_OF_HOST_MEMORY();
  tycho_status status = source_read(source, text, start, length);
  if (!status && strlen(text) < length) status = FAIL(IO, "the header is malformed: it has a zero byte");
  if (!status) status = parse_header(stored, text);
  free(text);
  if (status || stored->nbytes <= source->size - stored->offset) return status;
  return FAIL(IO, "the file is truncated: %s %s needs %" PRId64 " bytes, and %" PRId64 " are there",
              tycho_dtype_name(stored->dtype), shape_text(&stored->shape).text, stored->nbytes,
              source->size - stored->offset);
}

tycho_status npy_format_header(NpyHeader *header, const tycho_shape *shape, tycho_dtype dtype) {
  if (!CODES[dtype]) {
    return FAIL(UNSUPPORTED, ".npy has no %s; save the array in a .safetensors file, or cast it to float32",
                tycho_dtype_name(dtype));
  }
  ShapeText braced = shape_text(shape);
  const char *dims = braced.text + 1;
  int room = shape->rank ? GROWTH_DIGITS - (int)strcspn(dims, ",}") : 0, start = LENGTH_AT + 2;
  char *text = header->bytes + start;
  int used = snprintf(text, sizeof header->bytes - (size_t)start,
                      "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                      tycho_dtype_size(dtype) == 1 ? '|' : '<', CODES[dtype], (int)strlen(dims) - 1, dims,
                      shape->rank == 1 ? "," : "");
  int size = ((start + used + room + 1) / DATA_ALIGNMENT + 1) * DATA_ALIGNMENT;
  uint16_t length = (uint16_t)(size - start);
  memset(text + used, ' ', (size_t)(length - used));
  text[length - 1] = '\n';
  memcpy(header->bytes, NPY_MAGIC "\1", LENGTH_AT);  // the terminator is the minor version
  memcpy(header->bytes + LENGTH_AT, &length, sizeof length);
  header->size = (size_t)size;
  return TYCHO_OK;
}
