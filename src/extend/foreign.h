// A foreign function, ready for libffi.
#ifndef TYCHO_EXTEND_FOREIGN_H
#define TYCHO_EXTEND_FOREIGN_H

#include <ffi.h>

#include "core/references.h"
#include "extend/signature.h"
#include "tycho/foreign.h"

// Releasing one takes no lock, so a queued call can do that.
struct tycho_foreign {
  References references;
  void (*function)(void);
  Signature signature;
  tycho_value_kind result_kind;
  ffi_cif interface;
  ffi_type *types[TYCHO_MAX_PARAMETERS];
  void (*destructor)(void *);
  char name[];
};

#endif
