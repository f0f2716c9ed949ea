// Expands table.h with the macros that the includer has defined, ignores the other kinds of row, and then
// undefines them all. It has no guard.
#ifndef OPERATION
#define OPERATION(name, callers, summary, ...)
#endif
#ifndef OPERAND
#define OPERAND(type, name, ...)
#endif
#ifndef NAMED
#define NAMED(type, name, ...)
#endif
#ifndef OUTPUT
#define OUTPUT(name, ...)
#endif
#ifndef KERNEL
#define KERNEL(constant, name, Task)
#endif

#include "ops/table/table.h"

#undef OPERATION
#undef OPERAND
#undef NAMED
#undef OUTPUT
#undef KERNEL
