// The steps of a fused product that take a range of its columns, such as the queries, keys or values.
#ifndef TYCHO_GRAPH_PRODUCT_HEADS_H
#define TYCHO_GRAPH_PRODUCT_HEADS_H

#include "graph/footprint.h"
#include "graph/step.h"

// As product_join does.
bool product_join_heads(FusedProduct *product, StepAccess *access, const Step *step);

#endif
