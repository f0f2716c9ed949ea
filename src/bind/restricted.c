// spec/embed/restricted_spec.lua lists all that remains, so a new function fails it until it has been judged.
#include "bind/restricted.h"

#include <string.h>

#include "bind/array.h"
#include "bind/module.h"

static const Function *const LISTS[] = {
    io_functions,
    table_functions,
    wrapper_functions,
    kernel_constructors,
    foreign_constructors,
    dlpack_constructors,
    dlpack_methods,
    text_file_functions,
    gguf_functions,
    worker_functions,
    NULL,
};

// `touch` and `settle` only serve work through pointers. `set_limit` could lift the host's cap.
static const char *const NAMES[] = {
    "ptr",         "fd",        "DeviceView", "touch",     "settle",   "save_tuning",
    "load_tuning", "set_limit", "read_json",  "save_text", "exchange", NULL,
};

bool is_restricted_function(const Function *list, const Function *function) {
  for (const Function *const *whole = LISTS; *whole; whole++) {
    if (*whole == list) return true;
  }
  for (const char *const *name = NAMES; *name; name++) {
    if (strcmp(*name, function->name) == 0) return true;
  }
  return false;
}

bool is_restricted_kind(Kind kind) {
  return kind == KIND_KERNEL || kind == KIND_FOREIGN || kind == KIND_FOREIGN_STATE;
}
