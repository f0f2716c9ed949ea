// Seeing the arrays of a step as strips, with a row for each row of a fused product.
#ifndef TYCHO_GRAPH_PRODUCT_STRIPS_H
#define TYCHO_GRAPH_PRODUCT_STRIPS_H

#include "backend/fused_product.h"
#include "graph/footprint.h"

// Empty if `data` is NULL.
Extent span(const void *data, int64_t bytes);

Extent strip_extent(Strip strip, int64_t rows, int64_t width, int64_t size);
Extent rows_extent(const FusedProduct *product, Strip strip, int64_t width);

bool reshape_to_rows(Layout *layout, int64_t rows);

// False unless the layout has the product's dtype, and contiguous rows.
bool as_strip(Strip *strip, const FusedProduct *product, Layout layout);

// The column of `whole` at which `part` starts, or a negative number.
int64_t column_in(const FusedProduct *product, Strip whole, Strip part);

bool is_same_strip(const FusedProduct *product, Strip a, Strip b);

// The access of a step that gets `operand` in registers.
StepAccess passing_on(const FusedProduct *product, Strip out, Strip operand, int64_t width);

// Describes a norm that takes the columns of `range` from `operand`, and gives its access.
StepAccess fuse_norm(FusedNorm *fused, const FusedProduct *product, const NormTask *norm, ColumnRange range,
                     Strip operand);

#endif
