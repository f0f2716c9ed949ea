// The simple steps that change a text.
#ifndef TYCHO_TOKENIZER_STEPS_REWRITE_H
#define TYCHO_TOKENIZER_STEPS_REWRITE_H

#include "tokenizer/steps/step.h"

// Puts `text` in the place of each match of `pattern`.
StepFunction replace_matches;

// Puts a space on both sides of each match of `pattern`.
StepFunction isolate_matches;

// Puts `text` first, as `unless_present` and `first_only` allow.
StepFunction prepend_text;

// Drops the white space on the `left` and on the `right`.
StepFunction strip_space;

StepFunction lower_case;

// Spells each byte in the byte alphabet.
StepFunction spell_bytes;

#endif
