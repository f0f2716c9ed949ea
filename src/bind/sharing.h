// What the binding and the tokenizer's module agree on, so that a tokenizer can go to another state.
#ifndef TYCHO_BIND_SHARING_H
#define TYCHO_BIND_SHARING_H

// The registry's key for the metatable of a Tokenizer.
#define TOKENIZER_KEY "tycho.Tokenizer"

// Its key for a function that takes the address of such a userdata, of any state, and returns a new handle.
#define SHARE_TOKENIZER_KEY "tycho.tokenizer.share"

#endif
