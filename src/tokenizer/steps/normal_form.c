// utf8proc decomposes one character and composes two. The rest is done here, since its own sort of marks is
// quadratic, and since it cannot tell where a character came from.
#include "tokenizer/steps/normal_form.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "tokenizer/steps/writer.h"
#include "tokenizer/text/late_characters.h"

enum { LONGEST_DECOMPOSITION = 18, FIRST_MARK = 0x300 };

// Never composes. utf8proc 2.8 takes it for an empty ending of a Hangul syllable, and drops it.
enum { HANGUL_O_YAE = 0x11A7 };

typedef struct Letter {
  int32_t character;
  int32_t combining_class;
  uint32_t position;  // before sorting
  uint32_t taken;     // the characters of the source that it stands for
} Letter;

static tycho_status decompose(Buffer *letters, Text text, bool compatibility) {
  utf8proc_option_t options = UTF8PROC_DECOMPOSE | (compatibility ? UTF8PROC_COMPAT : 0);
  uint32_t total = 0;
  for (size_t position = 0; position < text.length;) {
    int32_t parts[LONGEST_DECOMPOSITION];
    utf8proc_ssize_t count =
        utf8proc_decompose_char(next_character(text, &position), parts, LONGEST_DECOMPOSITION, options, NULL);
    for (int i = 0; i < count; i++) {
      Letter letter = {parts[i], utf8proc_get_property(parts[i])->combining_class, total++, i == 0};
      TRY(BUFFER_PUSH(letters, Letter, letter));
    }
  }
  return TYCHO_OK;
}

static int compare_marks(const void *left, const void *right) {
  const Letter *a = left, *b = right;
  if (a->combining_class != b->combining_class) return a->combining_class - b->combining_class;
  return (a->position > b->position) - (a->position < b->position);
}

static void order_marks(Letter *letters, size_t count) {
  for (size_t start = 0, stop = 0; start < count; start = ++stop) {
    while (stop < count && letters[stop].combining_class) stop++;
    if (stop - start > 1) qsort(letters + start, stop - start, sizeof *letters, compare_marks);
  }
}

static bool absorb(Letter *starter, const Letter *letter) {
  int32_t pair[] = {starter->character, letter->character};
  // STABLE heeds Unicode's list of characters that stay decomposed.
  if (pair[1] < FIRST_MARK || utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE | UTF8PROC_STABLE) != 1)
    return false;
  starter->character = pair[0];
  starter->taken += letter->taken;
  return true;
}

// Returns how many letters are left. A mark of the same class between a starter and a letter keeps them
// apart.
static size_t compose(Letter *letters, size_t count) {
  Letter *starter = NULL, *end = letters;
  for (const Letter *letter = letters; letter < letters + count; letter++) {
    bool reaches = starter && (end - 1 == starter || end[-1].combining_class < letter->combining_class);
    if (reaches && absorb(starter, letter)) continue;
    if (!letter->combining_class) starter = end;
    *end++ = *letter;
  }
  return (size_t)(end - letters);
}

static tycho_status write_normal(Writer *writer, Text text) {
  Step *step = writer->step;
  step->scratch.size = 0;
  TRY(decompose(&step->scratch, text, step->compatibility));
  Letter *letters = step->scratch.data;
  size_t count = BUFFER_COUNT(&step->scratch, Letter);
  order_marks(letters, count);
  if (step->composes) count = compose(letters, count);
  for (size_t i = 0; i < count; i++) {
    char storage[4];
    TRY(writer_put(writer, spell_character(storage, letters[i].character), letters[i].taken));
  }
  return TYCHO_OK;
}

static bool is_ascii(Text text, size_t position) {
  return position == text.length || (uint8_t)text.bytes[position] < 0x80;
}

static bool is_inert(int32_t character) {
  return character == HANGUL_O_YAE || is_late_character(character);
}

// Text may be cut before a character that joins nothing on its left. Returns the next such place.
static size_t next_boundary(Text text, size_t stop) {
  for (size_t next = stop; !is_ascii(text, stop) && !is_inert(next_character(text, &next));) stop = next;
  return stop;
}

tycho_status to_normal_form(Step *step, Job *job, const Piece *piece) {
  Writer writer = writer_begin(step, job, piece);
  Text text = piece->text;
  for (size_t start = 0, stop = 0; start < text.length; start = stop) {
    // ASCII is normal, unless a mark follows it.
    while (stop < text.length && is_ascii(text, stop) && is_ascii(text, stop + 1)) stop++;
    if (stop > start || is_inert(next_character(text, &stop))) {
      TRY(writer_keep(&writer, text_slice(text, start, stop)));
    } else {
      stop = next_boundary(text, stop);
      TRY(write_normal(&writer, text_slice(text, start, stop)));
    }
  }
  return writer_end(&writer);
}
