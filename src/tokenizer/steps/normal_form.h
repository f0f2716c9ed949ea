// The step for Unicode's four normal forms.
#ifndef TYCHO_TOKENIZER_STEPS_NORMAL_FORM_H
#define TYCHO_TOKENIZER_STEPS_NORMAL_FORM_H

#include "tokenizer/steps/step.h"

// Decomposes, also by `compatibility`, and then `composes` or does not.
StepFunction to_normal_form;

#endif
