// A token stands for something that is no array, but that work uses: a kernel's code, a foreign state. It is
// one byte of lent memory, never touched, so the core orders its users and keeps it for graphs and queued
// work.
#ifndef TYCHO_EXTEND_TOKEN_H
#define TYCHO_EXTEND_TOKEN_H

#include "core/submit.h"

// `release` is called as in tycho_wrap_options, and also if this fails.
PORTABLE tycho_status token_create(tycho_array **token, void *address, tycho_device *device,
                                   void (*release)(void *context), void *context) {
  tycho_wrap_options options = {.device = device, .writable = true, .release = release, .context = context};
  tycho_status status = tycho_array_wrap(token, address, &(tycho_shape){0}, TYCHO_UINT8, &options);
  if (status && release) release(context);
  return status;
}

PORTABLE Access token_access(const tycho_array *token, bool writes) {
  Access access = access_to(&token->view, writes);
  access.layout = NULL;
  return access;
}

#endif
