// A text goes through: cutting out the raw added tokens, the normalizer, cutting out the normalized added
// tokens, the pre-tokenizer and the model. Each stage calls the next as soon as it has a piece.
#include "tokenizer/encode.h"

#include "tokenizer/models/bpe.h"
#include "tokenizer/models/load.h"
#include "tokenizer/offsets.h"

typedef struct Encoder {
  Tokenizer *tokenizer;
  Buffer *ids, *details;
  // Of the text in hand:
  Slot slot;
  Text text;
  Plain plain;
  size_t first_id;  // its place in `ids`, in bytes
  Job normalizing, splitting;
  Buffer origins, raw_tokens, normalized_tokens, cuts, character_cuts;
} Encoder;

// `spelling` is what the post-processor looks at to trim the offsets.
static tycho_status add_detail(Encoder *encoder, const Piece *piece, Cut cut, Text spelling) {
  if (!piece->origins || !encoder->details) return TYCHO_OK;
  // The bytes of an affix can fall back to tokens, which then reach past the word.
  size_t stop = cut.stop < piece->text.length ? cut.stop : piece->text.length;
  Origin origin = piece_origin(piece, cut.start < stop ? cut.start : stop - 1, stop);
  bool is_first = encoder->ids->size == encoder->first_id;
  origin = trim_origin(&encoder->tokenizer->post_processor, origin, encoder->text, spelling, is_first);
  return BUFFER_PUSH(encoder->details, Detail, {origin, encoder->slot.sequence, encoder->slot.type_id});
}

// To the post-processor, Unigram's unknown token is the text that it stands for.
static Text spelling_of(const Model *model, const Piece *word, Cut cut) {
  if (model->scores && cut.id == model->unknown_id) return text_slice(word->text, cut.start, cut.stop);
  return vocabulary_text(model->vocabulary, vocabulary_token(model->vocabulary, cut.id)->spelling);
}

static tycho_status add_cuts(Encoder *encoder, const Piece *word, const Cut *cuts, size_t count) {
  for (size_t i = 0; i < count; i++) {
    TRY(add_detail(encoder, word, cuts[i], spelling_of(&encoder->tokenizer->model, word, cuts[i])));
    TRY(BUFFER_PUSH(encoder->ids, uint32_t, cuts[i].id));
  }
  return TYCHO_OK;
}

static tycho_status run_model(Encoder *encoder, Buffer *cuts, Text word) {
  Model *model = &encoder->tokenizer->model;
  cuts->size = 0;
  return model->encode(model, cuts, word);
}

static tycho_status encode_by_character(Encoder *encoder, const Piece *word, Cut cut) {
  Buffer *cuts = &encoder->character_cuts;
  for (size_t start = cut.start, stop = start; start < cut.stop; start = stop) {
    next_character(word->text, &stop);
    Piece character = piece_slice(word, start, stop);
    TRY(run_model(encoder, cuts, character.text));
    TRY(add_cuts(encoder, &character, cuts->data, BUFFER_COUNT(cuts, Cut)));
  }
  return TYCHO_OK;
}

// A Unigram vocabulary lists the special tokens too, so the model itself would make them of marked text.
static bool is_forbidden(const Encoder *encoder, const Piece *word, Cut cut) {
  const Vocabulary *vocabulary = &encoder->tokenizer->vocabulary;
  const Token *token = vocabulary_token(vocabulary, cut.id);
  return token->special && cut.stop <= word->text.length &&
         text_equals(vocabulary_text(vocabulary, token->spelling),
                     text_slice(word->text, cut.start, cut.stop)) &&
         is_marked(encoder->plain, word, cut.start, cut.stop);
}

static tycho_status encode_with_origins(Encoder *encoder, const Piece *word) {
  TRY(run_model(encoder, &encoder->cuts, word->text));
  const Cut *cuts = encoder->cuts.data;
  for (size_t i = 0; i < BUFFER_COUNT(&encoder->cuts, Cut); i++) {
    TRY(is_forbidden(encoder, word, cuts[i]) ? encode_by_character(encoder, word, cuts[i])
                                             : add_cuts(encoder, word, cuts + i, 1));
  }
  return TYCHO_OK;
}

static tycho_status encode_through_cache(Encoder *encoder, const Piece *word) {
  CachedWord *place = cache_place(encoder->tokenizer->cache, word->text);
  if (cache_holds(place, word->text))
    return buffer_append(encoder->ids, place->ids, place->count * sizeof *place->ids);
  TRY(run_model(encoder, &encoder->cuts, word->text));
  size_t count = BUFFER_COUNT(&encoder->cuts, Cut);
  for (size_t i = 0; i < count; i++)
    TRY(BUFFER_PUSH(encoder->ids, uint32_t, ((const Cut *)encoder->cuts.data)[i].id));
  if (count) cache_store(place, word->text, (const uint32_t *)buffer_end(encoder->ids) - count, count);
  return TYCHO_OK;
}

static tycho_status encode_word(void *context, const Piece *word) {
  Encoder *encoder = context;
  const Model *model = &encoder->tokenizer->model;
  size_t length = word->text.length;
  for (size_t start = 0, stop = 0; start < length; start = stop) {
    stop =
        model->bpe.has_parts ? start + bpe_first_part(model, text_slice(word->text, start, length)) : length;
    Piece part = piece_slice(word, start, stop);
    TRY(encoder->details || encoder->plain.marks ? encode_with_origins(encoder, &part)
                                                 : encode_through_cache(encoder, &part));
  }
  return TYCHO_OK;
}

// Gives the steps what lies between the tokens of `set`.
static tycho_status encode_around(Encoder *encoder, const Piece *piece, const AddedSet *set, Buffer *tokens,
                                  Steps *steps, Job *job) {
  tokens->size = 0;
  TRY(added_find(set, tokens, piece, encoder->plain));
  size_t done = 0;
  for (size_t i = 0; i < BUFFER_COUNT(tokens, Cut); i++) {
    Cut token = ((const Cut *)tokens->data)[i];
    Piece before = piece_slice(piece, done, token.start > done ? token.start : done);
    TRY(steps_run(steps, job, &before));
    TRY(add_detail(encoder, piece, token, text_slice(piece->text, token.start, token.stop)));
    TRY(BUFFER_PUSH(encoder->ids, uint32_t, token.id));
    done = token.stop;
  }
  Piece rest = piece_slice(piece, done, piece->text.length);
  return steps_run(steps, job, &rest);
}

static tycho_status encode_normalized(void *context, const Piece *piece) {
  Encoder *encoder = context;
  Tokenizer *tokenizer = encoder->tokenizer;
  return encode_around(encoder, piece, &tokenizer->added.normalized, &encoder->normalized_tokens,
                       &tokenizer->pre_tokenizer, &encoder->splitting);
}

// Each byte comes from its character.
static tycho_status list_origins(Buffer *origins, Text text) {
  TRY(buffer_reserve(origins, text.length * sizeof(Origin)));
  for (size_t start = 0, stop = 0; start < text.length; start = stop) {
    next_character(text, &stop);
    for (size_t i = start; i < stop; i++)
      ((Origin *)origins->data)[i] = (Origin){(uint32_t)start, (uint32_t)stop};
  }
  return TYCHO_OK;
}

static tycho_status encode_text(Encoder *encoder, Slot slot, const Request *request) {
  Tokenizer *tokenizer = encoder->tokenizer;
  Text text = request->texts[slot.sequence == SECOND_SEQUENCE];
  TRY(check_utf8(text));
  encoder->slot = slot;
  encoder->text = text;
  encoder->plain =
      (Plain){request->plain.everywhere, slot.sequence == FIRST_SEQUENCE ? request->plain.marks : NULL};
  encoder->first_id = encoder->ids->size;
  encoder->normalizing = (Job){encode_normalized, encoder, budget_for(text)};
  encoder->splitting = (Job){encode_word, encoder, budget_for(text)};
  bool has_origins = encoder->details || encoder->plain.marks || tokenizer->needs_origins;
  if (has_origins) TRY(list_origins(&encoder->origins, text));
  Piece whole = {text, has_origins ? encoder->origins.data : NULL, true};
  return encode_around(encoder, &whole, &tokenizer->added.raw, &encoder->raw_tokens, &tokenizer->normalizer,
                       &encoder->normalizing);
}

static tycho_status fill_template(Encoder *encoder, const Request *request) {
  const PostProcessor *processor = &encoder->tokenizer->post_processor;
  const Buffer *template = request->is_pair ? &processor->pair : &processor->single;
  for (const Slot *slot = template->data; slot < (const Slot *)buffer_end(template); slot++) {
    if (slot->sequence) {
      TRY(encode_text(encoder, *slot, request));
    } else if (request->add_special_tokens) {
      TRY(BUFFER_PUSH(encoder->ids, uint32_t, slot->id));
      if (encoder->details) TRY(BUFFER_PUSH(encoder->details, Detail, {.type_id = slot->type_id}));
    }
  }
  return TYCHO_OK;
}

tycho_status tokenizer_encode(Tokenizer *tokenizer, Buffer *ids, Buffer *details, const Request *request) {
  Encoder encoder = {.tokenizer = tokenizer, .ids = ids, .details = details};
  pthread_mutex_lock(&tokenizer->encoding);
  tycho_status status = fill_template(&encoder, request);
  buffer_free(&encoder.origins);
  buffer_free(&encoder.raw_tokens);
  buffer_free(&encoder.normalized_tokens);
  buffer_free(&encoder.cuts);
  buffer_free(&encoder.character_cuts);
  steps_recycle(&tokenizer->normalizer);
  steps_recycle(&tokenizer->pre_tokenizer);
  model_recycle(&tokenizer->model);
  pthread_mutex_unlock(&tokenizer->encoding);
  return status;
}
