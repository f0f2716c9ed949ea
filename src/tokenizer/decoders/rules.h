// The file's "decoder", as a list of Rule.
#ifndef TYCHO_TOKENIZER_DECODERS_RULES_H
#define TYCHO_TOKENIZER_DECODERS_RULES_H

#include "tokenizer/settings.h"

// The rules borrow strings from the settings.
tycho_status rules_load(Buffer *rules, const Json *settings);
void rules_free(Buffer *rules);

// Appends what transformers' "clean_up_tokenization_spaces" does.
tycho_status rules_add_clean_up(Buffer *rules);

#endif
