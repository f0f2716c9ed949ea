// Unigram, which takes the row of tokens with the highest sum of scores.
#ifndef TYCHO_TOKENIZER_MODELS_UNIGRAM_H
#define TYCHO_TOKENIZER_MODELS_UNIGRAM_H

#include "tokenizer/models/model.h"

tycho_status unigram_load(Model *model, const Json *settings, const Tables *tables);

#endif
