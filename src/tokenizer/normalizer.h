// The file's "normalizer": one of Unicode's four normal forms, or none.
#ifndef TYCHO_TOKENIZER_NORMALIZER_H
#define TYCHO_TOKENIZER_NORMALIZER_H

#include "tokenizer/buffer.h"
#include "tokenizer/settings.h"

// All zero leaves text as it is.
typedef struct Normalizer {
  bool decomposes, compatibility, composes;
} Normalizer;

tycho_status normalizer_load(Normalizer *normalizer, const Json *settings);

// Points `*text` at its normal form, which may replace the contents of `storage`.
tycho_status normalize(const Normalizer *normalizer, Buffer *storage, Text *text);

#endif
