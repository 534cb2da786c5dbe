// Counts arithmetic: two operations for each multiply-add of the plain algorithm.
#pragma once

#include "ir/call.h"

// 0 for a primitive that is no kind of product.
double flops_of_call(const Call *call);

// The least that a run of the graph does. Clears `*exact` if it may do more.
double flops_of_graph(const Graph *graph, bool *exact);
