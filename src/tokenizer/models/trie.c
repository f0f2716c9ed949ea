// Building the trie.
#include "tokenizer/models/trie.h"

#include <stdlib.h>

static tycho_status insert(Trie *trie, Text spelling, uint32_t id) {
  uint32_t node = 0;
  for (size_t position = 0; position < spelling.length;) {
    uint32_t character = (uint32_t)next_character(spelling, &position);
    uint32_t count = (uint32_t)BUFFER_COUNT(&trie->ids, uint32_t);
    if (count > pair_map_capacity(&trie->edges)) TRY(pair_map_double(&trie->edges));
    PairSlot *edge = pair_map_slot(&trie->edges, node, character);
    if (!edge->value) {
      TRY(BUFFER_PUSH(&trie->ids, uint32_t, NO_ID));
      *edge = (PairSlot){node, character, count};
    }
    node = edge->value;
  }
  ((uint32_t *)trie->ids.data)[node] = id;
  return TYCHO_OK;
}

tycho_status trie_create(Trie *trie, const Vocabulary *vocabulary) {
  enum { USUAL_NODES_PER_TOKEN = 2 };
  TRY(pair_map_create(&trie->edges, USUAL_NODES_PER_TOKEN * vocabulary->count));
  TRY(BUFFER_PUSH(&trie->ids, uint32_t, NO_ID));
  for (uint32_t id = 0; id < vocabulary_size(vocabulary); id++) {
    const Token *token = vocabulary_token(vocabulary, id);
    if (token) TRY(insert(trie, vocabulary_text(vocabulary, token->spelling), id));
  }
  return TYCHO_OK;
}

void trie_free(Trie *trie) {
  free(trie->edges.slots);
  buffer_free(&trie->ids);
}
