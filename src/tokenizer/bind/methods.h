// The bodies of the methods that encode and decode.
#ifndef TYCHO_TOKENIZER_BIND_METHODS_H
#define TYCHO_TOKENIZER_BIND_METHODS_H

#include "tokenizer/bind/object.h"

// In encoding.c.
int bound_encode(Call *call);
int bound_encode_batch(Call *call);

// In decoding.c.
int bound_decode(Call *call);
int bound_bytes(Call *call);
int bound_new_decoder(Call *call);
int bound_push(Call *call);
int bound_finish(Call *call);

#endif
