// The step for SentencePiece's precompiled table of replacements.
#ifndef TYCHO_TOKENIZER_STEPS_PRECOMPILED_H
#define TYCHO_TOKENIZER_STEPS_PRECOMPILED_H

#include "tokenizer/steps/step.h"

tycho_status add_precompiled(Steps *steps, Text base64);

#endif
