// Launching a fused product outside a graph.
#ifndef TYCHO_GRAPH_PRODUCTS_H
#define TYCHO_GRAPH_PRODUCTS_H

#include "backend/fused_product.h"

// Makes the steps of the product that may fault report to `fault`.
void product_report_to(FusedProduct *product, IndexFault *fault);

#endif
