// The one mechanism under decoders: a row of stages through which tokens flow, so that decoding a list and
// decoding a stream are the same work. A stage that joins tokens passes the result on in fragments as it
// grows.
#ifndef TYCHO_TOKENIZER_DECODERS_STAGE_H
#define TYCHO_TOKENIZER_DECODERS_STAGE_H

#include "tokenizer/text/pattern.h"
#include "tokenizer/vocabulary.h"

// Whole characters, and perhaps none.
typedef struct Fragment {
  Text text;
  bool ends_token;
  Reading reading;
} Fragment;

typedef struct Stage Stage;

// What a type of decoder does.
typedef struct Action {
  tycho_status (*take)(Stage *stage, const Fragment *fragment);
  tycho_status (*finish)(Stage *stage);  // passes on what it still holds; may be NULL
  bool holds_bytes;                      // of an unfinished character
  bool takes_fragments;                  // or else only whole tokens
} Action;

// A step of the file's "decoder". Each action reads a few of the settings. The texts are borrowed.
typedef struct Rule {
  const Action *action;
  Pattern pattern;
  Text text, delimiter;
  size_t start, stop;
  bool cleans_up, strips_first;
} Rule;

typedef struct Decoder Decoder;

typedef struct Progress {
  size_t tokens;  // how many have ended
  size_t count;   // of what the action counts
  bool is_open;   // it has passed on a token's start, and not its end
  bool is_past_start, may_be_text;
} Progress;

// A rule at work on one stream.
struct Stage {
  const Rule *rule;
  Decoder *decoder;
  Progress progress;
  Buffer pending;  // the start of the token in hand, as far as it is not dealt with
  Buffer held;     // what earlier tokens left
  Buffer written, scratch;
};

// All zero but for the option is a closed one.
struct Decoder {
  bool skip_special_tokens;
  bool is_stream;  // a character must come out at once, even if later ids could change it
  const Vocabulary *vocabulary;
  Stage *stages, *stages_end;
  size_t budget;  // the bytes that replacing may still add
  Buffer saved;   // the stages before a step that is not yet committed, or empty
  Buffer text;    // what has come out, until the caller empties it
};

// `stage` may be `stages_end`, which appends to the decoder's text.
tycho_status stage_feed(Decoder *decoder, Stage *stage, const Fragment *fragment);

static inline tycho_status stage_pass(Stage *stage, Text text, bool ends_token) {
  stage->progress.is_open = !ends_token;
  return stage_feed(stage->decoder, stage + 1, &(Fragment){text, ends_token, BYTES});
}

static inline tycho_status stage_close_token(Stage *stage) {
  return stage->progress.is_open ? stage_pass(stage, text_of(""), true) : TYCHO_OK;
}

#endif
