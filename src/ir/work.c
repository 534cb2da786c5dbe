#include "ir/work.h"

#include <math.h>

#include "ir/layout.h"

// The count depends on no input but the first two.
enum { COUNTED_INPUTS = 2 };

static double multiply_adds(const Call *call) {
    const Array *inputs = call->inputs;
    const Array *output = &call->outputs[0];
    switch (call->node->primitive) {
    case PRIMITIVE_MATMUL:
    case PRIMITIVE_INTEGER_MATMUL:
    case PRIMITIVE_NARROW_MATMUL:
        return (double)array_count(output) * (double)inputs[0].sizes[inputs[0].rank - 1];
    case PRIMITIVE_CONV:
    case PRIMITIVE_INTEGER_CONV:
        return (double)array_count(output) * (double)array_span(&inputs[1], 1, inputs[1].rank);
    case PRIMITIVE_ATTENTION: {
        int last = output->rank - 1;
        return (double)array_span(output, 0, last) * (double)inputs[1].sizes[last - 1] *
               (double)(inputs[1].sizes[last] + output->sizes[last]);
    }
    case PRIMITIVE_RECURRENT:
        return (double)array_count(&inputs[RECURRENT_X]) * (double)output->sizes[output->rank - 1];
    default:
        return 0;
    }
}

double flops_of_call(const Call *call) {
    return 2 * multiply_adds(call);
}

static bool counts_flops(const Node *node) {
    return has_epilogue(node->primitive) || node->primitive == PRIMITIVE_ATTENTION ||
           node->primitive == PRIMITIVE_RECURRENT;
}

// False if a size is open, or too large for any run.
static bool shape_as_array(Value value, Array *array) {
    size_t bytes = 0;
    *array = (Array){.dtype = value->dtype, .rank = value->shape.rank};
    return shape_is_constant(&value->shape, array->sizes) &&
           array_byte_size(array->dtype, array->rank, array->sizes, &bytes);
}

static double flops_of_product(const Node *node, bool *exact) {
    Array inputs[COUNTED_INPUTS];
    Array output;
    bool known = shape_as_array(node->inputs[0], &inputs[0]) &&
                 shape_as_array(node->inputs[1], &inputs[1]) &&
                 shape_as_array(&node->outputs[0], &output);
    *exact &= known;
    return known ? flops_of_call(&(Call){.node = node, .inputs = inputs, .outputs = &output}) : 0;
}

// A loop may take no turn.
static double flops_of_control(const Node *node, bool *exact) {
    Graph *const *bodies = node->attributes.control.bodies;
    double first = flops_of_graph(bodies[0], exact);
    double second = bodies[1] ? flops_of_graph(bodies[1], exact) : 0;
    *exact &= first == second;
    return fmin(first, second);
}

// Bodies nest no deeper than the lowering allows.
double flops_of_graph(const Graph *graph, bool *exact) {
    double flops = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (counts_flops(node)) {
            flops += flops_of_product(node, exact);
        } else if (node->primitive == PRIMITIVE_IF || node->primitive == PRIMITIVE_LOOP) {
            flops += flops_of_control(node, exact);
        }
    }
    return flops;
}
