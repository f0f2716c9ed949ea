// How byte-level BPE splits a text into words. A GGUF file has only a name for that.
#ifndef TYCHO_TOKENIZER_GGUF_SPLITTING_H
#define TYCHO_TOKENIZER_GGUF_SPLITTING_H

#include "files/gguf_header.h"

enum { MAX_SPLITS = 5 };

typedef struct Splitting {
  const char *names;                     // of `tokenizer.ggml.pre`, each between spaces
  const char *patterns[MAX_SPLITS + 1];  // each isolates its matches in the pieces that those before it left
  bool composes;                         // the text is first brought to NFC
  bool ignores_merges;                   // a word that is a token stays whole
  bool adds_bos;                         // unless the file says otherwise
} Splitting;

// Refuses a name that the table lacks.
tycho_status splitting_find(const Splitting **splitting, const GgufHeader *header);

// Whether `tokenizer.ggml.model` names SentencePiece. Refuses what is neither that nor byte-level BPE.
tycho_status splitting_is_sentencepiece(bool *is_sentencepiece, const GgufHeader *header);

// Whether the added tokens take the white space after them, which no key records.
bool splitting_strips_after_tokens(const GgufHeader *header);

#endif
