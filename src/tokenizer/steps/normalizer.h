// The file's "normalizer", as steps that each pass on at most one piece.
#ifndef TYCHO_TOKENIZER_STEPS_NORMALIZER_H
#define TYCHO_TOKENIZER_STEPS_NORMALIZER_H

#include "tokenizer/settings.h"
#include "tokenizer/steps/step.h"

// The steps borrow strings from the settings.
tycho_status normalizer_load(Steps *steps, const Json *settings);

// Appends a normalized token. A file may have many, so each gets less room to grow than a text.
tycho_status normalize(Steps *steps, Buffer *result, Text text);

#endif
