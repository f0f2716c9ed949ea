// Recognising the steps that can be part of a FusedProduct. Whether a backend takes the result is its own
// question.
#ifndef TYCHO_GRAPH_PRODUCT_JOIN_H
#define TYCHO_GRAPH_PRODUCT_JOIN_H

#include "graph/footprint.h"
#include "graph/step.h"

// The memory that the product alone accesses.
StepAccess product_access(const FusedProduct *product);

// These add a step before or after the product, and give the memory that it accesses. If they return false,
// the product is half changed and must be discarded.
bool product_join_norm(FusedProduct *product, StepAccess *step, const NormTask *norm);
bool product_join_residual(FusedProduct *product, StepAccess steps[2], const NormTask *norm,
                           const ElementwiseTask *sum);  // before the norm that has joined
bool product_join(FusedProduct *product, StepAccess *access, const Step *step);

#endif
