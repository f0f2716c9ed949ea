// Copies through indices.
#include "bind/array.h"

const Function indexed_operations[] = {{0}};
