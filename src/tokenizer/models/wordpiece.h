// WordPiece, which takes the longest token at each place, and WordLevel, which knows only whole words.
#ifndef TYCHO_TOKENIZER_MODELS_WORDPIECE_H
#define TYCHO_TOKENIZER_MODELS_WORDPIECE_H

#include "tokenizer/models/model.h"

tycho_status wordpiece_load(Model *model, const Json *settings, const Tables *tables);
tycho_status wordlevel_load(Model *model, const Json *settings, const Tables *tables);

#endif
