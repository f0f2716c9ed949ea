// Redirecting the calls that Tycho's loaded libraries make to the C library, and nobody else's.
#ifndef TYCHO_SPEC_IMPORTS_H
#define TYCHO_SPEC_IMPORTS_H

#include <stdbool.h>

typedef void (*AnyFunction)(void);

// Returns how many libraries import that name.
int imports_redirect(const char *name, AnyFunction replacement);

// Whether the call of a replacement that returns to this address was made by Tycho's own code.
bool imports_called_by_tycho(const void *return_address);

#endif
