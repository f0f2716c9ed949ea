// In both, a word that cannot be covered is one unknown token.
#include "tokenizer/models/wordpiece.h"

// Its id is NO_ID if there is none.
static Cut find_longest(const Model *model, Text word, size_t start) {
  Cut longest = {.id = NO_ID};
  uint32_t node = 0;
  for (size_t position = 0; start && position < model->prefix.length;) {
    if (!trie_follow(&model->trie, &node, model->prefix, &position)) return longest;
  }
  for (size_t stop = start; trie_follow(&model->trie, &node, word, &stop);) {
    uint32_t id = trie_id(&model->trie, node);
    if (id != NO_ID) longest = (Cut){id, (uint32_t)start, (uint32_t)stop};
  }
  return longest;
}

static tycho_status encode_pieces(Model *model, Buffer *cuts, Text word) {
  if (count_characters(word) > model->longest_word) return cut_unknown(model, cuts, 0, word.length);
  size_t size = cuts->size;
  for (Cut cut = {0}; cut.stop < word.length;) {
    cut = find_longest(model, word, cut.stop);
    if (cut.id == NO_ID) {
      cuts->size = size;
      return cut_unknown(model, cuts, 0, word.length);
    }
    TRY(BUFFER_PUSH(cuts, Cut, cut));
  }
  return TYCHO_OK;
}

tycho_status wordpiece_load(Model *model, const Json *settings, const Tables *tables) {
  model->encode = encode_pieces;
  model->prefix = text_of("##");
  model->longest_word = 100;
  TRY(setting_text(&model->prefix, settings, "continuing_subword_prefix"));
  TRY(setting_count(&model->longest_word, settings, "max_input_chars_per_word"));
  return trie_create(&model->trie, model->vocabulary);
}

static tycho_status encode_whole(Model *model, Buffer *cuts, Text word) {
  uint32_t id = vocabulary_find_own(model->vocabulary, word);
  if (id == NO_ID) return cut_unknown(model, cuts, 0, word.length);
  return BUFFER_PUSH(cuts, Cut, {id, 0, (uint32_t)word.length});
}

tycho_status wordlevel_load(Model *model, const Json *settings, const Tables *tables) {
  model->encode = encode_whole;
  return TYCHO_OK;
}
