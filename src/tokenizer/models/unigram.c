// The Viterbi algorithm. Of equally good paths it keeps the one whose last token is longest.
#include "tokenizer/models/unigram.h"

#include <math.h>
#include <stdlib.h>

// An unknown character scores this much less than the worst token.
#define UNKNOWN_PENALTY 10.0

// The best path to a position, by its last token.
typedef struct Path {
  double score;
  uint32_t id, length;  // which is 0 until a path arrives
} Path;

static void offer(Path *paths, size_t start, size_t stop, uint32_t id, double score) {
  score += paths[start].score;
  if (!paths[stop].length || score > paths[stop].score)
    paths[stop] = (Path){score, id, (uint32_t)(stop - start)};
}

static void find_paths(const Model *model, Path *paths, Text word) {
  for (size_t start = 0, next = 0; start < word.length; start = next) {
    next_character(word, &next);
    bool is_known = false;
    uint32_t node = 0;
    for (size_t stop = start; trie_follow(&model->trie, &node, word, &stop);) {
      uint32_t id = trie_id(&model->trie, node);
      if (id == NO_ID) continue;
      offer(paths, start, stop, id, model->scores[id]);
      is_known |= stop == next;
    }
    if (!is_known) offer(paths, start, next, model->unknown_id, model->unknown_score);
  }
}

// Neighbouring unknown characters are one token, or the tokens of their bytes. These are appended backwards.
static tycho_status cut_unknown_run(const Model *model, Buffer *cuts, Text word, uint32_t start,
                                    uint32_t stop) {
  Text run = text_slice(word, start, stop);
  uint32_t id = vocabulary_find_own(model->vocabulary, run);
  if (id != NO_ID) return BUFFER_PUSH(cuts, Cut, {id, start, stop});
  if (!has_byte_tokens(model, run)) return cut_unknown(model, cuts, start, stop);
  for (size_t i = run.length; i--;)
    TRY(BUFFER_PUSH(cuts, Cut, {model->byte_ids[(uint8_t)run.bytes[i]], start, stop}));
  return TYCHO_OK;
}

static void reverse(Cut *cuts, size_t count) {
  for (size_t i = 0; i < count / 2; i++) {
    Cut other = cuts[count - 1 - i];
    cuts[count - 1 - i] = cuts[i];
    cuts[i] = other;
  }
}

static tycho_status encode_best(Model *model, Buffer *cuts, Text word) {
  size_t size = (word.length + 1) * sizeof(Path), first = BUFFER_COUNT(cuts, Cut);
  TRY(buffer_reserve(model->scratch, size));
  Path *paths = memset(model->scratch->data, 0, size);
  find_paths(model, paths, word);
  for (uint32_t stop = (uint32_t)word.length, start = stop; stop; stop = start) {
    while (start && paths[start].id == model->unknown_id) start -= paths[start].length;
    if (start < stop) {
      TRY(cut_unknown_run(model, cuts, word, start, stop));
    } else {
      start -= paths[stop].length;
      TRY(BUFFER_PUSH(cuts, Cut, {paths[stop].id, start, stop}));
    }
  }
  reverse((Cut *)cuts->data + first, BUFFER_COUNT(cuts, Cut) - first);
  return TYCHO_OK;
}

tycho_status unigram_load(Model *model, const Json *settings, const Tables *tables) {
  size_t count = BUFFER_COUNT(&tables->entries, Entry), unknown_id = NO_ID;
  TRY(setting_count(&unknown_id, settings, "unk_id"));
  if (json_member(settings, "unk_id") && unknown_id >= count)
    return FAIL(IO, "'unk_id' is not in the vocabulary");
  model->encode = encode_best;
  model->unknown_id = (uint32_t)unknown_id;
  model->scores = calloc(count + 1, sizeof *model->scores);
  if (!model->scores) return OUT_OF_HOST_MEMORY();
  double worst = INFINITY;
  for (size_t id = 0; id < count; id++) {
    model->scores[id] = ((const Entry *)tables->entries.data)[id].score;
    if (model->scores[id] < worst) worst = model->scores[id];
  }
  model->unknown_score = worst - UNKNOWN_PENALTY;
  return trie_create(&model->trie, model->vocabulary);
}
