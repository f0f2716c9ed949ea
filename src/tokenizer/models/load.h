// Reading a model of any type, and freeing it.
#ifndef TYCHO_TOKENIZER_MODELS_LOAD_H
#define TYCHO_TOKENIZER_MODELS_LOAD_H

#include "tokenizer/models/model.h"

// Adds the model's tokens to `vocabulary`. That and the settings must outlive it.
tycho_status model_load(Model *model, Vocabulary *vocabulary, const Json *settings, const Tables *tables);
void model_free(Model *model);

// Gives back the working memory that a long word took.
void model_recycle(Model *model);

// What the settings name, or what an old file's members imply. NULL if the name is no string.
const char *model_type_of(const Json *settings);

#endif
