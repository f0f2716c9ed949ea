// What a post-processor's "trim_offsets" does to the origin of a token.
#ifndef TYCHO_TOKENIZER_OFFSETS_H
#define TYCHO_TOKENIZER_OFFSETS_H

#include "tokenizer/post_processor.h"
#include "tokenizer/steps/step.h"

// Takes as many characters off each end as the token's spelling has spaces there. `text` is the caller's.
Origin trim_origin(const PostProcessor *processor, Origin origin, Text text, Text spelling, bool is_first);

#endif
