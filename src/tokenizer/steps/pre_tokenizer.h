// The file's "pre_tokenizer", as steps that cut text into the words that no token crosses.
#ifndef TYCHO_TOKENIZER_STEPS_PRE_TOKENIZER_H
#define TYCHO_TOKENIZER_STEPS_PRE_TOKENIZER_H

#include "tokenizer/settings.h"
#include "tokenizer/steps/step.h"

// The steps borrow strings from the settings.
tycho_status pre_tokenizer_load(Steps *steps, const Json *settings);

// Whether a step asks for the start of the text where earlier steps may have removed it. Then only the
// origins can tell.
bool pre_tokenizer_needs_origins(const Steps *steps, bool follows_normalizer);

#endif
