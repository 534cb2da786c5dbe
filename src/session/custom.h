// Operators that the caller defines. The rule becomes a lowering that adds one HOST node, whose
// params are the sizes that the rule gave, and the kernel becomes that node's function.
#pragma once

#include "lower/lowering.h"
#include "session/api.h"

// What the rule and the kernel both see of one of the model's nodes. The HOST node's data.
typedef struct CustomNode {
    const tallow_operator *definition;
    const OnnxNode *source;
    const tallow_array *attributes; // one for each of the source's
} CustomNode;

// The param of a size that the kernel decides.
enum { SIZE_UNDECLARED = -1 };

struct tallow_node {
    const CustomNode *custom;
    Error *error;
    bool failed;
    // In the rule.
    Ir *ir;
    const tallow_type *input_types; // an absent input's is all zeros
    tallow_type *output_types;
    // In the kernel.
    const Call *call;
    const tallow_array *inputs;
    bool *allocated; // for each output
};

// Each is true only if the node has no error afterwards. A condition that does not hold is the
// error of whoever defined the operator.
bool node_expect(tallow_node *node, bool condition, const char *format, ...) PRINTF_LIKE(3, 4);
bool node_expect_output(tallow_node *node, size_t index);

// Moves the operators of a copy of some options into `arena`, so that the original may go.
void options_keep_operators(Arena *arena, tallow_options *options);

// A view of an array's elements, or of a copy in `arena` for strings.
tallow_array array_for_caller(Arena *arena, const char *name, const Array *array);

// The context is a tallow_operator.
void lower_custom(Lowering *l, const void *context);

bool host_run_custom(const Call *call, Error *error);
