// The steps that cut a text.
#ifndef TYCHO_TOKENIZER_STEPS_SPLIT_H
#define TYCHO_TOKENIZER_STEPS_SPLIT_H

#include "tokenizer/steps/step.h"

// Cuts where `pattern` matches, as `behavior` says. With `invert`, the gaps count as the matches.
StepFunction split_at_matches;

// Cuts after every `length` characters.
StepFunction split_by_length;

// Cuts where the script changes.
StepFunction split_by_script;

#endif
