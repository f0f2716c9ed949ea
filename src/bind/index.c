// Index.
#include "bind/array.h"

const Function index_constructors[] = {{0}};

const Type index_type = {.name = "Index"};
