// A stream's way through the stages.
#include "tokenizer/decoders/decoder.h"

#include <stdlib.h>

#include "tokenizer/decoders/actions.h"

tycho_status decoder_open(Decoder *decoder, const Buffer *rules, const Vocabulary *vocabulary) {
  size_t count = BUFFER_COUNT(rules, Rule);
  Stage *stages = calloc(count + 1, sizeof *stages);
  if (!stages) return OUT_OF_HOST_MEMORY();
  for (size_t i = 0; i < count; i++)
    stages[i] = (Stage){.rule = (const Rule *)rules->data + i, .decoder = decoder};
  decoder->vocabulary = vocabulary;
  decoder->stages = stages;
  decoder->stages_end = stages + count;
  decoder->budget = GROWTH_ALLOWANCE;
  return TYCHO_OK;
}

void decoder_close(Decoder *decoder) {
  for (Stage *stage = decoder->stages; stage != decoder->stages_end; stage++) {
    buffer_free(&stage->pending);
    buffer_free(&stage->held);
    buffer_free(&stage->written);
    buffer_free(&stage->scratch);
  }
  free(decoder->stages);
  buffer_free(&decoder->saved);
  buffer_free(&decoder->text);
  *decoder = (Decoder){0};
}

tycho_status decoder_push(Decoder *decoder, uint64_t id) {
  const Token *token = vocabulary_token(decoder->vocabulary, id);
  if (!token || (token->skippable && decoder->skip_special_tokens)) return TYCHO_OK;
  Text text = vocabulary_text(decoder->vocabulary, token->output);
  decoder->budget += MAX_GROWTH * text.length;
  return stage_feed(decoder, decoder->stages, &(Fragment){text, true, token->reading});
}

void decoder_forget_text(Decoder *decoder) {
  for (Stage *stage = decoder->stages; stage != decoder->stages_end; stage++) {
    stage->pending.size = 0;
    if (stage->rule->action->holds_bytes) stage->held.size = 0;
  }
  buffer_recycle(&decoder->text);
}

tycho_status decoder_finish(Decoder *decoder) {
  for (Stage *stage = decoder->stages; stage != decoder->stages_end; stage++) {
    if (stage->rule->action->finish) TRY(stage->rule->action->finish(stage));
    TRY(stage_close_token(stage));
    stage->progress = (Progress){0};
    stage->pending.size = stage->held.size = 0;
  }
  return TYCHO_OK;
}

// The token is pushed twice, because decoders treat a text's first token differently.
tycho_status decoder_token_bytes(Decoder *decoder, uint64_t id) {
  const Token *token = vocabulary_token(decoder->vocabulary, id);
  Fragment whole = {vocabulary_text(decoder->vocabulary, token->output), true, token->reading};
  bool is_read = false;
  for (const Stage *stage = decoder->stages; stage != decoder->stages_end && !is_read; stage++)
    TRY(read_raw_bytes(&decoder->text, &is_read, stage->rule->action, &whole));
  if (is_read) return TYCHO_OK;
  TRY(decoder_push(decoder, id));
  decoder_forget_text(decoder);
  TRY(decoder_push(decoder, id));
  return decoder_finish(decoder);
}

// The two buffers' bytes follow it.
typedef struct Saved {
  Progress progress;
  size_t pending, held;
} Saved;

static tycho_status save(Decoder *decoder, Buffer *saved) {
  for (const Stage *stage = decoder->stages; stage != decoder->stages_end; stage++) {
    TRY(BUFFER_PUSH(saved, Saved, {stage->progress, stage->pending.size, stage->held.size}));
    TRY(buffer_append_text(saved, buffer_text(&stage->pending)));
    TRY(buffer_append_text(saved, buffer_text(&stage->held)));
  }
  return TYCHO_OK;
}

// The buffer has held these bytes before, and never shrinks.
static const char *refill(Buffer *buffer, const char *bytes, size_t size) {
  if (size) memcpy(buffer->data, bytes, size);
  buffer->size = size;
  return bytes + size;
}

static void restore(Decoder *decoder) {
  const char *at = decoder->saved.data;
  for (Stage *stage = decoder->stages; stage != decoder->stages_end; stage++) {
    Saved saved;
    memcpy(&saved, at, sizeof saved);
    stage->progress = saved.progress;
    at = refill(&stage->pending, at + sizeof saved, saved.pending);
    at = refill(&stage->held, at, saved.held);
  }
}

tycho_status decoder_begin(Decoder *decoder) {
  if (decoder->saved.size) restore(decoder);
  decoder_commit(decoder);
  tycho_status status = save(decoder, &decoder->saved);
  if (status) decoder->saved.size = 0;
  return status;
}

void decoder_commit(Decoder *decoder) {
  decoder->saved.size = decoder->text.size = 0;
}
