// From a word's characters to the tokens that merging starts from.
#include "tokenizer/models/bpe.h"

static uint32_t id_of_character(const Model *model, Text character) {
  if (character.length > 2) return vocabulary_find_own(model->vocabulary, character);
  return model->bpe.character_ids[next_character(character, &(size_t){0})];
}

static tycho_status add_affixes(Model *model, Text *spelling, bool is_first, bool is_last) {
  Buffer *joined = &model->scratch[SPELLING];
  joined->size = 0;
  if (!is_first) TRY(buffer_append_text(joined, model->prefix));
  TRY(buffer_append_text(joined, *spelling));
  if (is_last) TRY(buffer_append_text(joined, model->suffix));
  *spelling = buffer_text(joined);
  return TYCHO_OK;
}

// As in `tokenizers`, an atom starts where the one before it stops, even if a character was dropped between
// them.
typedef struct Atoms {
  Buffer *list;
  uint32_t stop;
  uint32_t unknown_length;  // of an unknown token that waits, since the next character may join it
} Atoms;

static tycho_status add_atom(Atoms *atoms, uint32_t id, size_t length) {
  atoms->stop += (uint32_t)length;
  return BUFFER_PUSH(atoms->list, Cut, {id, atoms->stop - (uint32_t)length, atoms->stop});
}

static tycho_status end_unknown(const Model *model, Atoms *atoms) {
  uint32_t length = atoms->unknown_length;
  if (!length) return TYCHO_OK;
  atoms->unknown_length = 0;
  atoms->stop += length;
  return cut_unknown(model, atoms->list, atoms->stop - length, atoms->stop);
}

// Without an unknown token, the character is dropped.
static tycho_status add_missing(const Model *model, Atoms *atoms, Text spelling, size_t length) {
  if (has_byte_tokens(model, spelling)) {
    for (size_t i = 0; i < spelling.length; i++)
      TRY(add_atom(atoms, model->byte_ids[(uint8_t)spelling.bytes[i]], 1));
    return TYCHO_OK;
  }
  if (!model->bpe.fuse_unknown) TRY(end_unknown(model, atoms));
  if (model->unknown.bytes) atoms->unknown_length += (uint32_t)length;
  return TYCHO_OK;
}

tycho_status bpe_make_atoms(Model *model, Buffer *cuts, Text word) {
  Atoms atoms = {.list = cuts};
  bool has_affixes = model->prefix.length || model->suffix.length;
  for (size_t start = 0, length = 0; start < word.length; start += length) {
    Text spelling = character_at(word, start);
    length = spelling.length;
    if (has_affixes) TRY(add_affixes(model, &spelling, start == 0, start + length == word.length));
    uint32_t id =
        has_affixes ? vocabulary_find_own(model->vocabulary, spelling) : id_of_character(model, spelling);
    if (id != NO_ID) TRY(end_unknown(model, &atoms));
    TRY(id != NO_ID ? add_atom(&atoms, id, length) : add_missing(model, &atoms, spelling, length));
  }
  return end_unknown(model, &atoms);
}

// The character before the cut must be a token, so that any token which ends there ends with its last byte.
size_t bpe_first_part(const Model *model, Text word) {
  for (size_t stop = 1; stop < word.length; stop++) {
    if (word.bytes[stop] != *SPACE_MARK || !model->bpe.parts_before_space[(uint8_t)word.bytes[stop - 1]])
      continue;
    size_t last = stop;
    previous_character(word, &last);
    if (text_equals(character_at(word, stop), text_of(SPACE_MARK)) &&
        id_of_character(model, text_slice(word, last, stop)) != NO_ID)
      return stop;
  }
  return word.length;
}
