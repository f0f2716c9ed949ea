// Added tokens: their ids, and where they match.
#include "tokenizer/added.h"

#include <stdlib.h>

#include "files/text.h"
#include "tokenizer/steps/normalizer.h"
#include "tokenizer/text/alphabet.h"
#include "tokenizer/text/unicode.h"

typedef struct AddedToken {
  uint32_t id;
  bool listed, special, normalized;
  bool single_word;     // matches only where no word character touches it
  bool lstrip, rstrip;  // takes the white space on that side
} AddedToken;

// As in `tokenizers`, the id in the file does not count: a token that the model lacks gets the next one.
static tycho_status load_entry(AddedToken *by_id, Vocabulary *vocabulary, const Json *entry, Text content) {
  uint32_t id = vocabulary_find(vocabulary, content);
  if (id == NO_ID) {
    id = (uint32_t)vocabulary->count;
    TRY(vocabulary_add(vocabulary, content, id));
    vocabulary_token(vocabulary, id)->only_added = true;
  }
  AddedToken token = {.id = id, .listed = true};
  TRY(setting_flag(&token.special, entry, "special"));
  token.normalized = !token.special;
  TRY(setting_flag(&token.normalized, entry, "normalized"));
  TRY(setting_flag(&token.single_word, entry, "single_word"));
  TRY(setting_flag(&token.lstrip, entry, "lstrip"));
  TRY(setting_flag(&token.rstrip, entry, "rstrip"));
  token.special |= by_id[id].special;
  by_id[id] = token;
  return TYCHO_OK;
}

static tycho_status load_entries(AddedToken *by_id, Vocabulary *vocabulary, const Json *list) {
  for (size_t i = 0; i < json_length(list); i++) {
    const Json *entry = json_item(list, i);
    const char *content;
    TRY(setting_string(&content, entry, "content"));
    if (*content) TRY(blame_entry(load_entry(by_id, vocabulary, entry, text_of(content)), "token", content));
  }
  return TYCHO_OK;
}

// An added token is plain text, while the model's are spelled in the byte alphabet, in which "é" is the byte
// 0xE9. Where the two share a spelling and so an id, the model's meaning holds if text can need it.
static tycho_status choose_reading(Token *token, Text spelling, bool ignore_merges) {
  Buffer bytes = {0};
  tycho_status status = alphabet_read(&bytes, spelling);
  Text read = buffer_text(&bytes);
  bool is_word = ignore_merges && !token->only_added && check_utf8(read) == TYCHO_OK;
  uint8_t byte = read.length == 1 ? (uint8_t)read.bytes[0] : ' ';
  bool is_rare_control = byte < ' ' && !is_in(&WHITE_SPACE, byte);
  token->reading = byte >= 0x80 && token->from_bpe                    ? BYTE_OR_TEXT
                   : (token->from_bpe || is_word) && !is_rare_control ? BYTES
                                                                      : TEXT;
  buffer_free(&bytes);
  return status;
}

// A normalized token is found and decoded in its normal form, and is skipped if that form is special.
static tycho_status settle_output(Model *model, Steps *normalizer, const AddedToken *by_id, uint32_t id) {
  Vocabulary *vocabulary = model->vocabulary;
  Token *token = vocabulary_token(vocabulary, id);
  Text spelling = vocabulary_text(vocabulary, token->spelling);
  token->special = token->skippable = by_id[id].special;
  TRY(choose_reading(token, spelling, model->bpe.ignore_merges));
  if (!by_id[id].normalized || !steps_count(normalizer)) return TYCHO_OK;
  Buffer output = {0};
  tycho_status status = normalize(normalizer, &output, spelling);
  uint32_t namesake = vocabulary_find(vocabulary, buffer_text(&output));
  token->skippable = namesake != NO_ID && by_id[namesake].special;
  if (!status) status = vocabulary_set_output(vocabulary, id, buffer_text(&output));
  buffer_free(&output);
  return status;
}

static tycho_status index_set(AddedSet *set, const Vocabulary *vocabulary) {
  const AddedToken *tokens = set->tokens.data;
  size_t count = BUFFER_COUNT(&set->tokens, AddedToken);
  Buffer list = {0};
  TRY(buffer_reserve(&list, count * sizeof(Text)));
  Text *strings = list.data;
  for (size_t i = 0; i < count; i++) {
    strings[i] = vocabulary_text(vocabulary, vocabulary_token(vocabulary, tokens[i].id)->output);
  }
  tycho_status status = matcher_create(&set->matcher, strings, count);
  buffer_free(&list);
  return status;
}

static tycho_status fill_sets(Added *added, Model *model, Steps *normalizer, const AddedToken *by_id) {
  const Vocabulary *vocabulary = model->vocabulary;
  for (uint32_t id = 0; id < vocabulary_size(vocabulary); id++) {
    if (!by_id[id].listed) continue;
    TRY(settle_output(model, normalizer, by_id, id));
    if (!vocabulary_token(vocabulary, id)->output.length) continue;  // nothing is left of it to find
    AddedSet *set = by_id[id].normalized ? &added->normalized : &added->raw;
    TRY(BUFFER_PUSH(&set->tokens, AddedToken, by_id[id]));
  }
  TRY(index_set(&added->raw, vocabulary));
  return index_set(&added->normalized, vocabulary);
}

tycho_status added_load(Added *added, Model *model, Steps *normalizer, const Json *list) {
  Vocabulary *vocabulary = model->vocabulary;
  if (!list) return TYCHO_OK;
  if (!json_is_array(list)) return FAIL(IO, "expected a list");
  // A token may be listed twice, and then its last entry holds.
  AddedToken *by_id = calloc(vocabulary_size(vocabulary) + json_length(list) + 1, sizeof *by_id);
  if (!by_id) return OUT_OF_HOST_MEMORY();
  tycho_status status = load_entries(by_id, vocabulary, list);
  if (!status) status = fill_sets(added, model, normalizer, by_id);
  free(by_id);
  return status;
}

static void free_set(AddedSet *set) {
  buffer_free(&set->tokens);
  matcher_free(&set->matcher);
}

void added_free(Added *added) {
  free_set(&added->raw);
  free_set(&added->normalized);
}

static bool touches_word(Text text, size_t start, size_t stop) {
  return (start > 0 && is_in(&WORD_CHARACTERS, previous_character(text, &start))) ||
         (stop < text.length && is_in(&WORD_CHARACTERS, next_character(text, &stop)));
}

static tycho_status choose_matches(const AddedSet *set, Buffer *found, const Piece *piece, Plain plain,
                                   const Buffer *matches) {
  Text text = piece->text;
  size_t searched = 0;   // the end of the last match, which no other may overlap
  size_t taken = 0;      // the end of the last token, with the white space that it took
  size_t space_end = 0;  // of the last run that was skipped, so that no run is read twice
  for (size_t i = BUFFER_COUNT(matches, Match); i--;) {
    Match match = ((const Match *)matches->data)[i];
    const AddedToken *token = (const AddedToken *)set->tokens.data + match.string;
    size_t start = match.start, stop = start + match.length;
    // One that reaches out of the marked bytes must not hide a token after them.
    if (start < searched || (token->special && is_marked(plain, piece, start, stop))) continue;
    searched = stop;
    if (token->special && plain.everywhere) continue;
    if (token->single_word && touches_word(text, start, stop)) continue;
    if (token->lstrip)
      start = taken + (start > taken ? skip_space_back(text_slice(text, taken, start), start - taken) : 0);
    if (token->rstrip) stop = space_end = skip_space(text, stop > space_end ? stop : space_end);
    if (start >= stop) continue;  // it is white space that the last token took
    TRY(BUFFER_PUSH(found, Cut, {token->id, (uint32_t)start, (uint32_t)stop}));
    taken = stop;
  }
  return TYCHO_OK;
}

tycho_status added_find(const AddedSet *set, Buffer *found, const Piece *piece, Plain plain) {
  Buffer matches = {0};
  tycho_status status = matcher_scan(&set->matcher, &matches, piece->text);
  if (!status) status = choose_matches(set, found, piece, plain, &matches);
  buffer_free(&matches);
  return status;
}
