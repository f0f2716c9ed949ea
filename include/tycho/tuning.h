// Tuning products.
#ifndef TYCHO_TUNING_H
#define TYCHO_TUNING_H

#include "tycho/gemm.h"

#endif
