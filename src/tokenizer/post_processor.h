// The file's "post_processor": the ids that go around a text or a pair of texts, and what it does to offsets.
#ifndef TYCHO_TOKENIZER_POST_PROCESSOR_H
#define TYCHO_TOKENIZER_POST_PROCESSOR_H

#include "tokenizer/settings.h"

typedef enum Sequence { NO_SEQUENCE, FIRST_SEQUENCE, SECOND_SEQUENCE } Sequence;

// A text's place in a template, or else one id.
typedef struct Slot {
  Sequence sequence;
  uint32_t id, type_id;
} Slot;

typedef struct PostProcessor {
  Buffer single, pair;  // templates, as lists of Slot
  // A bool for each step that trims white space from offsets: whether it spares a space that was put first.
  Buffer trims;
} PostProcessor;

tycho_status post_processor_load(PostProcessor *processor, const Json *settings);
void post_processor_free(PostProcessor *processor);

#endif
