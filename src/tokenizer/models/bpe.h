// Byte-pair encoding, which starts from a word's characters and merges neighbours in the order of the merges.
#ifndef TYCHO_TOKENIZER_MODELS_BPE_H
#define TYCHO_TOKENIZER_MODELS_BPE_H

#include "tokenizer/models/model.h"

// What SentencePiece writes for a space.
#define SPACE_MARK "\u2581"

// Its uses of the model's scratch buffers.
enum { ATOMS, SYMBOLS, CANDIDATES, SPELLING };

tycho_status bpe_load(Model *model, const Json *settings, const Tables *tables);
WordEncoder bpe_encode;

// Appends a Cut for each token that a word has before any merge.
WordEncoder bpe_make_atoms;

// The length of the first part of a word that encodes alone as it does within the word. SentencePiece's
// models see a whole text as one word, but its parts are short and come again.
size_t bpe_first_part(const Model *model, Text word);

#endif
