// The passes, in the order in which they run. Each has a file of its name and a row in opt.c.
#pragma once

#include "opt/rewriter.h"

Planner quantized_plan;
Rule quantized_rule;

Planner halves_plan;
Rule halves_rule;

Rule attention_rule;
Rule norms_rule;
Rule softmax_rule;
Rule activations_rule;
Rule simplify_rule;

Rule layout_rule;

Rule batchnorm_rule;
Rule epilogues_rule;
Rule requantize_rule;

Planner siblings_plan;
Rule siblings_rule;

Planner elementwise_plan;
Rule elementwise_rule;

// Drops the nodes that nothing needs, in place, and numbers the rest again.
void remove_dead_code(Arena *arena, Graph *graph);

// ---- Parts of passes that have a file of their own ----

// Of simplify: a gather whose indices step evenly becomes a view.
Rule affine_gather_rule;

// Of quantized: a quantization moves above what only moves or pools elements.
Rule keep_bytes_rule;

// Of quantized: a matmul, a conv or recurrent cells read their weights' codes, not the widened
// ones.
Rule narrow_weights_rule;

// Of simplify: a matmul of one-hot rows becomes a gather.
Rule one_hot_rule;

// Of simplify: rotary positions become one map.
Rule rotary_rule;

// Of simplify: the one view that is `first` followed by `second` along `axis`, or NULL.
Value join_slices(Ir *ir, Value first, Value second, int axis);

// Of layout: a map works in the order of one of its operands.
Rule layout_map_rule;

// Of layout: chooses the order in which a reshape that has to copy writes its elements.
Rule regroup_rule;
