// Reading a dtype. It is apart from the other readers of arguments because it needs libtycho.
#include "bind/arguments.h"

tycho_dtype read_dtype(const Call *call, int index, const char *name, tycho_dtype fallback) {
  if (!is_given(call, index)) return fallback;
  tycho_dtype dtype = TYCHO_DTYPE_NONE;
  tycho_status status = tycho_dtype_parse(&dtype, read_string(call, index, name));
  call_must(call, status);
  return dtype;
}
