// Strict conversion of Lua values. Each reader takes a stack index and the name that messages use, and raises
// on a wrong type. Tables are read raw, so no script code runs meanwhile.
#ifndef TYCHO_BIND_ARGUMENTS_H
#define TYCHO_BIND_ARGUMENTS_H

#include "bind/call.h"

// A set of options, and the stack index of one: 0 if the script left it out.
#define ALLOW(name) ((OptionSet)1 << OPTION_##name)
#define OPTION(call, name) ((call)->options[OPTION_##name])

#define ALLOW_OPERATION (ALLOW(out) | ALLOW(stream))
#define ALLOW_PLACE (ALLOW(device) | ALLOW(stream))

// Interns the option names.
void register_options(lua_State *L, State *state);

// False for nil. Raises unless the value is a plain table.
bool has_options(const Call *call, int index);

// Pushes the entries of an optional table of options, and notes where their values are.
void read_options(Call *call, int index, OptionSet allowed);

// Moves a table of options to `last`, if it took the place of an optional argument from `first` on.
void move_trailing_options(const Call *call, int first, int last);

// Both of those.
void read_trailing_options(Call *call, int first, int last, OptionSet allowed);

// Reads a stream that is given by itself or as `{ stream = s }`, into the stream option.
void read_positional_stream(Call *call, int index);

// False for nil, and for the index 0 of an absent option.
bool is_given(const Call *call, int index);

int64_t read_integer(const Call *call, int index, const char *name);
size_t read_size(const Call *call, int index, const char *name);
double read_number(const Call *call, int index, const char *name);
double read_number_or(const Call *call, int index, const char *name, double fallback);
bool read_flag(const Call *call, int index, const char *name);  // false if not given
uint64_t read_seed(const Call *call, int index);                // one from the system for the index 0

// The result lives as long as the stack holds the string. A string with a zero byte is refused.
const char *read_string(const Call *call, int index, const char *name);

// The position of a string in `choices`, whose NULL entries are skipped. 0 if not given.
int read_choice(const Call *call, int index, const char *name, const char *const *choices, int count);

// In values.c, since it needs libtycho.
tycho_dtype read_dtype(const Call *call, int index, const char *name, tycho_dtype fallback);

// A table of integers, or a bare one. The C API judges their values. Leaves what it read on the stack.
tycho_shape read_shape(const Call *call, int index, const char *name);

// The same, but false for what is neither a number nor a list.
bool to_shape(const Call *call, int index, const char *name, tycho_shape *shape);

#endif
