// From ids to valid UTF-8, one id at a time. The text gathers in the decoder's `text`.
#ifndef TYCHO_TOKENIZER_DECODERS_DECODER_H
#define TYCHO_TOKENIZER_DECODERS_DECODER_H

#include "tokenizer/decoders/stage.h"

// The decoder is all zero but for its options. The rules and the vocabulary must outlive it.
tycho_status decoder_open(Decoder *decoder, const Buffer *rules, const Vocabulary *vocabulary);
void decoder_close(Decoder *decoder);

tycho_status decoder_push(Decoder *decoder, uint64_t id);

// Drops the text of the ids so far, so that what follows is only their continuation.
void decoder_forget_text(Decoder *decoder);

// Writes what the stages still hold, and starts afresh.
tycho_status decoder_finish(Decoder *decoder);

// Writes to a fresh decoder's text what an existing token adds in the middle of a text. That need not be
// whole characters.
tycho_status decoder_token_bytes(Decoder *decoder, uint64_t id);

// Makes the pushes between the two all or nothing: without the commit, the next begin undoes them. Both empty
// the text.
tycho_status decoder_begin(Decoder *decoder);
void decoder_commit(Decoder *decoder);

#endif
