// The table is the size of a trie in bytes, the trie as a double array of 32-bit units, and the replacements,
// each ended by a zero byte. As in `tokenizers`, a short grapheme cluster is replaced as a whole by the first
// key that it starts with, and a longer one a character at a time.
#include "tokenizer/steps/precompiled.h"

#include <utf8proc.h>

#include "tokenizer/steps/writer.h"

enum { UNIT = 4, LONGEST_WHOLE_CLUSTER = 5 };

// A unit is a value, which has its top bit set, or a node: its label, a flag for a key that ends there, and
// the distance to its children, which a second flag scales.
#define IS_VALUE 0x80000000U
enum { LABEL = 0xFF, ENDS_KEY = 1 << 8, IS_FAR = 1 << 9, DISTANCE_SHIFT = 10, FAR_SHIFT = 8 };

static uint32_t read_word(const Buffer *table, size_t index) {
  const uint8_t *bytes = (const uint8_t *)table->data + UNIT * index;
  return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

// Outside the trie it is a value that leads nowhere.
static uint32_t unit_at(const Step *step, uint32_t position) {
  return position < step->length ? read_word(&step->table, position + 1) : UINT32_MAX;
}

static uint32_t distance_of(uint32_t unit) {
  return unit >> DISTANCE_SHIFT << (unit & IS_FAR ? FAR_SHIFT : 0);
}

// NULL if the text starts with no key.
static const char *find_replacement(const Step *step, Text text) {
  uint32_t position = distance_of(unit_at(step, 0));
  for (size_t i = 0; i < text.length && text.bytes[i]; i++) {
    position ^= (uint8_t)text.bytes[i];
    uint32_t unit = unit_at(step, position);
    if ((unit & (IS_VALUE | LABEL)) != (uint8_t)text.bytes[i]) break;
    position ^= distance_of(unit);
    if (!(unit & ENDS_KEY)) continue;
    uint32_t start = unit_at(step, position) & ~IS_VALUE;
    return start < step->text.length && !continues_character(step->text.bytes[start])
               ? step->text.bytes + start
               : NULL;
  }
  return NULL;
}

// utf8proc may not know the newest marks, so an old one stands in for them.
static int32_t cluster_character(Text text, size_t *position) {
  enum { ACUTE = 0x301, JOINER = 0x200D };
  int32_t character = next_character(text, position);
  return character != JOINER && is_in(&CLUSTER_EXTENDERS, character) ? ACUTE : character;
}

static size_t cluster_end(Text text, size_t stop) {
  int32_t last = cluster_character(text, &stop), state = 0;
  for (size_t next = stop; stop < text.length; stop = next) {
    int32_t character = cluster_character(text, &next);
    bool is_plain = last < 0x80 && character < 0x80 && last != '\r';
    if (is_plain || utf8proc_grapheme_break_stateful(last, character, &state)) break;
    last = character;
  }
  return stop;
}

typedef struct Replacer {
  Writer writer;
  size_t done;       // the text before this is written
  size_t insertion;  // the bytes of the last character written, if it took the place of none
} Replacer;

static tycho_status keep_up_to(Replacer *replacer, size_t stop) {
  if (stop > replacer->done) replacer->insertion = 0;
  return writer_keep(&replacer->writer, text_slice(replacer->writer.source->text, replacer->done, stop));
}

// `tokenizers` charges what is removed to the character before it. So an inserted one takes its origin, and
// at the very start nothing does, which shifts the origins of all that follows.
static tycho_status remove_part(Replacer *replacer, Text part) {
  Writer *writer = &replacer->writer;
  Step *step = writer->step;
  size_t length = replacer->insertion;
  replacer->insertion = 0;
  if (!length || !writer->source->origins) {
    if (step->written.size) writer_drop(writer, part);
    return TYCHO_OK;
  }
  char last[4];
  step->written.size -= length;
  step->origins.size -= length * sizeof(Origin);
  memcpy(last, buffer_end(&step->written), length);
  return writer_put(writer, (Text){last, length}, count_characters(part));
}

// Old and new characters pair up in their order, and the last new one takes all the old that are left.
static tycho_status replace_part(Replacer *replacer, size_t start, Text part, Text replacement) {
  TRY(keep_up_to(replacer, start));
  replacer->done = start + part.length;
  if (!replacement.length) return remove_part(replacer, part);
  for (size_t at = 0, left = count_characters(part); at < replacement.length;) {
    Text character = character_at(replacement, at);
    at += character.length;
    size_t taken = at == replacement.length ? left : left > 0;
    left -= taken;
    replacer->insertion = taken ? 0 : character.length;
    TRY(writer_put(&replacer->writer, character, taken));
  }
  return TYCHO_OK;
}

static tycho_status replace_clusters(Step *step, Job *job, const Piece *piece) {
  Replacer replacer = {.writer = writer_begin(step, job, piece)};
  Text text = piece->text, part;
  for (size_t start = 0, cluster_stop = 0; start < text.length; start += part.length) {
    bool starts_cluster = start == cluster_stop;
    if (starts_cluster) cluster_stop = cluster_end(text, start);
    part = text_slice(text, start, cluster_stop);
    if (!starts_cluster || part.length > LONGEST_WHOLE_CLUSTER) part = character_at(text, start);
    const char *replacement = find_replacement(step, part);
    if (replacement) {
      TRY(replace_part(&replacer, start, part, text_of(replacement)));
    } else {
      part = character_at(text, start);
    }
  }
  TRY(keep_up_to(&replacer, text.length));
  return writer_end(&replacer.writer);
}

static tycho_status decode_base64(Buffer *bytes, Text text) {
  static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  while (text.length && text.bytes[text.length - 1] == '=') text.length--;
  for (size_t i = 0, bits = 0, bit_count = 0; i < text.length; i++) {
    const char *digit = memchr(DIGITS, text.bytes[i], sizeof DIGITS - 1);
    if (!digit) return FAIL(IO, "the table is not base64, at its byte %zu", i);
    bits = (bits & 0xFF) << 6 | (size_t)(digit - DIGITS);
    bit_count += 6;
    if (bit_count < 8) continue;
    bit_count -= 8;
    TRY(BUFFER_PUSH(bytes, uint8_t, (uint8_t)(bits >> bit_count)));
  }
  return TYCHO_OK;
}

// The step's `length` counts the units, and its `text` is the replacements.
tycho_status add_precompiled(Steps *steps, Text base64) {
  if (!base64.length) return TYCHO_OK;
  TRY(steps_add(steps, (Step){.run = replace_clusters}));
  Step *step = steps_last(steps);
  TRY(decode_base64(&step->table, base64));
  size_t size = step->table.size;
  if (size < UNIT || read_word(&step->table, 0) > size - UNIT) return FAIL(IO, "the table is cut short");
  TRY(BUFFER_PUSH(&step->table, char, '\0'));
  step->length = read_word(&step->table, 0) / UNIT;
  step->text = text_slice(buffer_text(&step->table), UNIT + UNIT * step->length, size);
  return check_utf8(step->text) ? FAIL(IO, "the table's replacements are not UTF-8") : TYCHO_OK;
}
