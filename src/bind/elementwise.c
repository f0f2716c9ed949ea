// Elementwise operations.
#include "bind/array.h"

const Function elementwise_operations[] = {{0}};
const Function array_operators[] = {{0}};
