// What became of a list of steps, for people.
#ifndef TYCHO_GRAPH_SUMMARY_H
#define TYCHO_GRAPH_SUMMARY_H

#include "graph/step.h"
#include "tycho/graph.h"

// The caller frees the listing.
tycho_status summarise(tycho_fusion_info *info, const StepList *list);

#endif
