// Added tokens: their ids, and where they match.
#include "tokenizer/added.h"

#include <stdlib.h>

#include "files/text.h"
#include "tokenizer/alphabet.h"
#include "tokenizer/unicode.h"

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
static tycho_status choose_reading(Token *token, Text spelling) {
  Buffer bytes = {0};
  tycho_status status = alphabet_read(&bytes, spelling);
  Text read = buffer_text(&bytes);
  bool is_word = token->whole && check_utf8(read) == TYCHO_OK;
  uint8_t byte = read.length == 1 ? (uint8_t)read.bytes[0] : ' ';
  bool is_rare_control = byte < ' ' && !is_white_space(byte);
  token->reading = byte >= 0x80 && token->from_bpe                    ? BYTE_OR_TEXT
                   : (token->from_bpe || is_word) && !is_rare_control ? BYTES
                                                                      : TEXT;
  buffer_free(&bytes);
  return status;
}

// A normalized token is found and decoded in its normal form, and is skipped if that form is special.
static tycho_status settle_output(Vocabulary *vocabulary, const Normalizer *normalizer,
                                  const AddedToken *by_id, uint32_t id) {
  Token *token = vocabulary_token(vocabulary, id);
  token->skippable = by_id[id].special;
  TRY(choose_reading(token, vocabulary_text(vocabulary, token->spelling)));
  if (!by_id[id].normalized || !normalizer->decomposes) return TYCHO_OK;
  Buffer storage = {0};
  Text output = vocabulary_text(vocabulary, token->spelling);
  tycho_status status = normalize(normalizer, &storage, &output);
  uint32_t namesake = vocabulary_find(vocabulary, output);
  token->skippable = namesake != NO_ID && by_id[namesake].special;
  if (!status) status = vocabulary_set_output(vocabulary, id, output);
  buffer_free(&storage);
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

static tycho_status fill_sets(Added *added, Vocabulary *vocabulary, const Normalizer *normalizer,
                              const AddedToken *by_id) {
  for (uint32_t id = 0; id < vocabulary_size(vocabulary); id++) {
    if (!by_id[id].listed) continue;
    TRY(settle_output(vocabulary, normalizer, by_id, id));
    AddedSet *set = by_id[id].normalized ? &added->normalized : &added->raw;
    TRY(BUFFER_PUSH(&set->tokens, AddedToken, by_id[id]));
  }
  TRY(index_set(&added->raw, vocabulary));
  return index_set(&added->normalized, vocabulary);
}

tycho_status added_load(Added *added, Vocabulary *vocabulary, const Normalizer *normalizer,
                        const Json *list) {
  if (!list) return TYCHO_OK;
  if (!json_is_array(list)) return FAIL(IO, "expected a list");
  // A token may be listed twice, and then its last entry holds.
  AddedToken *by_id = calloc(vocabulary_size(vocabulary) + json_length(list) + 1, sizeof *by_id);
  if (!by_id) return OUT_OF_HOST_MEMORY();
  tycho_status status = load_entries(by_id, vocabulary, list);
  if (!status) status = fill_sets(added, vocabulary, normalizer, by_id);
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
  return (start > 0 && is_word_character(previous_character(text, &start))) ||
         (stop < text.length && is_word_character(next_character(text, &stop)));
}

static size_t skip_space_back(Text text, size_t position, size_t limit) {
  for (size_t next = position; position > limit && is_white_space(previous_character(text, &next));)
    position = next;
  return position < limit ? limit : position;
}

static size_t skip_space(Text text, size_t position) {
  for (size_t next = position; position < text.length && is_white_space(next_character(text, &next));)
    position = next;
  return position;
}

static tycho_status cut_at_matches(const AddedSet *set, Buffer *segments, Text text, const char *plain,
                                   const Buffer *matches) {
  size_t searched = 0;   // the end of the last match, which no other may overlap
  size_t taken = 0;      // the end of the last token, with the white space that it took
  size_t space_end = 0;  // of the last run that was skipped, so that no run is read twice
  for (size_t i = BUFFER_COUNT(matches, Match); i--;) {
    Match match = ((const Match *)matches->data)[i];
    if (match.start < searched) continue;
    const AddedToken *token = (const AddedToken *)set->tokens.data + match.string;
    size_t start = match.start, stop = searched = start + match.length;
    if (token->special && plain && memchr(plain + start, 1, match.length)) continue;
    if (token->single_word && touches_word(text, start, stop)) continue;
    if (token->lstrip) start = skip_space_back(text, start, taken);
    if (token->rstrip) stop = space_end = skip_space(text, stop > space_end ? stop : space_end);
    if (start >= stop) continue;  // it is white space that the last token took
    TRY(BUFFER_PUSH(segments, Segment, {text_slice(text, taken, start > taken ? start : taken), token->id}));
    taken = stop;
  }
  return BUFFER_PUSH(segments, Segment, {text_slice(text, taken, text.length), NO_ID});
}

tycho_status added_cut(const AddedSet *set, Buffer *segments, Text text, const char *plain) {
  Buffer matches = {0};
  segments->size = 0;
  tycho_status status = matcher_scan(&set->matcher, &matches, text);
  if (!status) status = cut_at_matches(set, segments, text, plain, &matches);
  buffer_free(&matches);
  return status;
}
