// Replacing, prepending, stripping, and changing single characters.
#include "tokenizer/steps/rewrite.h"

#include "tokenizer/steps/writer.h"
#include "tokenizer/text/alphabet.h"

typedef tycho_status MatchWriter(Writer *writer, Text match);

static tycho_status rewrite_matches(Step *step, Job *job, const Piece *piece, MatchWriter *write) {
  Search search = {.text = piece->text};
  TRY(pattern_next(&step->pattern, &search));
  if (!search.found) return step_pass(step, job, piece);
  Writer writer = writer_begin(step, job, piece);
  size_t done = 0;
  while (search.found) {
    TRY(writer_keep(&writer, text_slice(piece->text, done, search.start)));
    TRY(write(&writer, text_slice(piece->text, search.start, search.stop)));
    done = search.stop;
    TRY(pattern_next(&step->pattern, &search));
  }
  TRY(writer_keep(&writer, text_slice(piece->text, done, piece->text.length)));
  return writer_end(&writer);
}

// It has the origin of the match's last character.
static tycho_status write_replacement(Writer *writer, Text match) {
  writer_drop(writer, match);
  return writer_put(writer, writer->step->text, 0);
}

tycho_status replace_matches(Step *step, Job *job, const Piece *piece) {
  return rewrite_matches(step, job, piece, write_replacement);
}

static tycho_status write_between_spaces(Writer *writer, Text match) {
  TRY(writer_put(writer, text_of(" "), 1));
  TRY(writer_put(writer, match, 0));
  return writer_put(writer, text_of(" "), 0);
}

tycho_status isolate_matches(Step *step, Job *job, const Piece *piece) {
  return rewrite_matches(step, job, piece, write_between_spaces);
}

tycho_status prepend_text(Step *step, Job *job, const Piece *piece) {
  Text text = piece->text, first = character_at(text, 0);
  bool is_first = piece->origins ? piece->origins->start == 0 : piece->is_first;
  if ((step->first_only && !is_first) || (step->unless_present && text_starts_with(text, step->text)))
    return step_pass(step, job, piece);
  Writer writer = writer_begin(step, job, piece);
  TRY(writer_put(&writer, step->text, 1));
  TRY(writer_put(&writer, first, 0));
  TRY(writer_keep(&writer, text_slice(text, first.length, text.length)));
  return writer_end(&writer);
}

tycho_status strip_space(Step *step, Job *job, const Piece *piece) {
  Text text = piece->text;
  size_t start = step->left ? skip_space(text, 0) : 0;
  size_t stop = step->right ? skip_space_back(text, text.length) : text.length;
  return start < stop ? step_pass_slice(step, job, piece, start, stop) : TYCHO_OK;
}

tycho_status lower_case(Step *step, Job *job, const Piece *piece) {
  enum { DOTTED_CAPITAL_I = 0x130 };
  Writer writer = writer_begin(step, job, piece);
  Text text = piece->text;
  size_t done = 0;
  for (size_t start = 0, stop = 0; start < text.length; start = stop) {
    int32_t character = next_character(text, &stop), lower = to_lowercase(character);
    if (lower == character && character != DOTTED_CAPITAL_I) continue;
    char storage[4];
    TRY(writer_keep(&writer, text_slice(text, done, start)));
    TRY(writer_put(&writer, lower == character ? text_of("i\u0307") : spell_character(storage, lower), 1));
    done = stop;
  }
  TRY(writer_keep(&writer, text_slice(text, done, text.length)));
  return writer_end(&writer);
}

// Only the origins need it done a character at a time.
tycho_status spell_bytes(Step *step, Job *job, const Piece *piece) {
  Writer writer = writer_begin(step, job, piece);
  for (size_t start = 0; start < piece->text.length;) {
    Text bytes = piece->origins ? character_at(piece->text, start) : piece->text;
    step->scratch.size = 0;
    TRY(alphabet_spell(&step->scratch, bytes));
    TRY(writer_put(&writer, buffer_text(&step->scratch), 1));
    start += bytes.length;
  }
  return writer_end(&writer);
}
