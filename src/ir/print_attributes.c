// What follows the operands in a printed node.
#include <inttypes.h>

#include "ir/builder.h"
#include "ir/print.h"

enum { MAX_PRINTED_ELEMENTS = 8 };

static void print_flag(Text *text, bool is_set, const char *name) {
    if (is_set) {
        text_append(text, ", %s", name);
    }
}

static void print_axes(Text *text, AxisSet axes) {
    text_append(text, ", axes [");
    for (int axis = 0, count = 0; axis < MAX_RANK; axis++) {
        if ((axes >> axis) & 1U) {
            text_append(text, "%s%d", separator(count++), axis);
        }
    }
    text_append(text, "]");
}

// Writes nothing if every number is 1, unless it `must`.
static void print_extents(Text *text, const char *name, const int64_t *numbers, int count,
                          bool must) {
    for (int i = 0; i < count; i++) {
        must = must || numbers[i] != 1;
    }
    for (int i = 0; must && i < count; i++) {
        text_append(text, "%s%" PRId64, i ? "x" : name, numbers[i]);
    }
}

static void print_window(Text *text, const Node *node, const Window *window) {
    print_extents(text, ", kernel ", window->kernel, window->rank, true);
    print_extents(text, ", stride ", window->stride, window->rank, false);
    print_extents(text, ", dilation ", window->dilation, window->rank, false);
    for (int i = 0; i < node->param_count; i++) {
        if (!sym_is(node->params[i], 0)) {
            text_append(text, ", padding ");
            print_syms(text, node->params, node->param_count);
            return;
        }
    }
}

static void print_operand(Text *text, const char *role, Value x) {
    if (x) {
        text_append(text, ", %s ", role);
        print_value(text, x);
    }
}

static void print_quantizer(Text *text, const char *role, Quantizer quantizer) {
    text_append(text, "%s(%g, %" PRId32 ")", role, quantizer.scale, quantizer.zero);
}

static void print_integer_product(Text *text, const Node *node) {
    const Requantization *steps = &node->attributes.product.requantization;
    print_operand(text, "input zero", node->inputs[INTEGER_A_ZERO]);
    print_operand(text, "weight zeros", node->inputs[INTEGER_B_ZERO]);
    print_operand(text, "offset", node->inputs[INTEGER_OFFSET]);
    if (node->outputs[0].dtype == TALLOW_UINT8) {
        print_quantizer(text, ", quantize", steps->result);
    }
    if (node->inputs[INTEGER_ADDEND]) {
        print_quantizer(text, " as ", steps->augend);
        print_operand(text, "addend", node->inputs[INTEGER_ADDEND]);
        print_quantizer(text, " as ", steps->addend);
        print_quantizer(text, ", quantize", steps->total);
    }
}

static void print_blocks(Text *text, const Node *node) {
    const Blocks *blocks = narrow_blocks(node);
    if (!blocks || !node->inputs[NARROW_SCALES]) {
        return;
    }
    text_append(text, ", blocks of %" PRId64 "%s", blocks->size,
                blocks->is_paired ? ", paired" : "");
    print_operand(text, "scales", node->inputs[NARROW_SCALES]);
    print_operand(text, "zeros", node->inputs[NARROW_ZEROS]);
    if (!node->inputs[NARROW_ZEROS]) {
        text_append(text, ", zero %" PRId32, blocks->zero);
    }
    text_append(text, "%s", blocks->rounds_input ? ", rounds input" : "");
}

static void print_product(Text *text, const Node *node) {
    static const char *const roles[EPILOGUE_END] = {
        [EPILOGUE_SCALE] = "scale", [EPILOGUE_BIAS] = "bias", [EPILOGUE_RESIDUAL] = "residual",
        [EPILOGUE_SLOPE] = "slope", [EPILOGUE_GATE] = "gate", [EPILOGUE_SKIP] = "skip",
    };
    const Epilogue *epilogue = &node->attributes.product.epilogue;
    if (is_convolution(node->primitive)) {
        print_window(text, node, &node->attributes.product.window);
        print_extents(text, ", groups ", &node->attributes.product.groups, 1, false);
    }
    for (int i = EPILOGUE_SCALE; i < EPILOGUE_END; i++) {
        if (i == EPILOGUE_SLOPE && epilogue->clamps) {
            text_append(text, ", clamp(%g, %g)", epilogue->low, epilogue->high);
        }
        if (i == EPILOGUE_SLOPE && epilogue->activates) {
            text_append(text, ", %s", scalar_op_info(epilogue->activation)->name);
        }
        print_operand(text, roles[i], node->inputs[i]);
    }
}

static void print_pool(Text *text, const Node *node) {
    static const char *const kinds[] = {"max", "average", "padded average", "sum"};
    text_append(text, ", %s", kinds[node->attributes.pool.kind]);
    print_window(text, node, &node->attributes.pool.window);
    if (node->primitive == PRIMITIVE_BYTE_POOL && node->attributes.pool.kind != POOL_MAX) {
        print_quantizer(text, ", from ", node->attributes.pool.from);
        print_quantizer(text, ", quantize", node->attributes.pool.to);
    }
}

static void print_constant(Text *text, const Node *node) {
    Array array;
    int64_t offset = 0;
    Blob *blob = ir_constant_layout(&node->outputs[0], &array, &offset);
    if (array_count(&array) > MAX_PRINTED_ELEMENTS) {
        return;
    }
    text_append(text, " [");
    for (int i = 0; i < array_count(&array); i++) {
        text_append(text, "%s", separator(i));
        print_number(text, array.dtype, blob_data(blob), i);
    }
    text_append(text, "]");
}

static void print_view(Text *text, const Node *node) {
    int rank = node->param_count - 1;
    text_append(text, ", strides ");
    print_syms(text, node->params, rank);
    if (!sym_is(node->params[rank], 0)) {
        text_append(text, ", offset ");
        sym_print(text, node->params[rank]);
    }
}

static void print_movement_attributes(Text *text, const Node *node) {
    static const char *const pad_modes[] = {"constant", "reflect", "edge", "wrap"};
    const Attributes *attributes = &node->attributes;
    switch (node->primitive) {
    case PRIMITIVE_INPUT:
        text_append(text, " %d", attributes->input);
        break;
    case PRIMITIVE_CONST:
        print_constant(text, node);
        break;
    case PRIMITIVE_DIMS:
        text_append(text, " ");
        print_syms(text, node->params, node->param_count);
        break;
    case PRIMITIVE_RANDOM:
        text_append(text, " %s, seed %" PRIu64, attributes->random.normal ? "normal" : "uniform",
                    attributes->random.seed);
        break;
    case PRIMITIVE_VIEW:
        print_view(text, node);
        break;
    case PRIMITIVE_CONCAT:
    case PRIMITIVE_GATHER:
    case PRIMITIVE_RESAMPLE:
        text_append(text, ", axis %d", attributes->axis);
        break;
    case PRIMITIVE_PAD:
        text_append(text, ", %s, before ", pad_modes[attributes->pad_mode]);
        print_syms(text, node->params, node->param_count);
        break;
    case PRIMITIVE_SCATTER:
        text_append(text, ", axis %d", attributes->scatter.axis);
        print_flag(text, attributes->scatter.combines,
                   scalar_op_info(attributes->scatter.op)->name);
        break;
    default:
        break;
    }
}

static void print_axis_attributes(Text *text, const Node *node) {
    static const char *const reductions[] = {"sum", "mean",   "product", "min",
                                             "max", "argmin", "argmax",  "log-sum-exp"};
    const Attributes *attributes = &node->attributes;
    switch (node->primitive) {
    case PRIMITIVE_REDUCE:
        text_append(text, ", %s", reductions[attributes->reduce.kind]);
        print_axes(text, attributes->reduce.axes);
        print_flag(text, attributes->reduce.last, "last");
        break;
    case PRIMITIVE_SCAN:
        text_append(text, ", %s, axis %d", reductions[attributes->scan.kind],
                    attributes->scan.axis);
        print_flag(text, attributes->scan.exclusive, "exclusive");
        print_flag(text, attributes->scan.reverse, "reverse");
        break;
    case PRIMITIVE_SORT:
        text_append(text, ", axis %d", attributes->sort.axis);
        print_flag(text, attributes->sort.descending, "descending");
        break;
    case PRIMITIVE_SOFTMAX:
        text_append(text, ", axis %d", attributes->softmax.axis);
        print_flag(text, attributes->softmax.logarithm, "logarithm");
        break;
    case PRIMITIVE_NORM:
        print_axes(text, attributes->norm.axes);
        print_flag(text, attributes->norm.centered, "centered");
        text_append(text, ", epsilon %g", attributes->norm.epsilon);
        break;
    default:
        print_movement_attributes(text, node);
        break;
    }
}

void print_attributes(Text *text, const Node *node) {
    static const char *const cells[] = {"rnn", "gru", "lstm"};
    const Attributes *attributes = &node->attributes;
    switch (node->primitive) {
    case PRIMITIVE_MAP:
        print_program(text, node);
        break;
    case PRIMITIVE_MATMUL:
    case PRIMITIVE_CONV:
    case PRIMITIVE_NARROW_MATMUL:
        print_product(text, node);
        print_blocks(text, node);
        break;
    case PRIMITIVE_INTEGER_MATMUL:
    case PRIMITIVE_INTEGER_CONV:
        print_product(text, node);
        print_integer_product(text, node);
        break;
    case PRIMITIVE_POOL:
    case PRIMITIVE_BYTE_POOL:
        print_pool(text, node);
        break;
    case PRIMITIVE_ATTENTION:
        text_append(text, ", scale %g", attributes->attention.scale);
        print_flag(text, attributes->attention.zeroes_nan, "zeroes nan");
        print_flag(text, attributes->attention.mask_replaces, "mask replaces");
        break;
    case PRIMITIVE_RECURRENT:
        text_append(text, ", %s", cells[attributes->recurrent.cell]);
        print_blocks(text, node);
        break;
    case PRIMITIVE_HOST:
        text_append(text, ", %s", attributes->host.name);
        break;
    default:
        print_axis_attributes(text, node);
        break;
    }
}
