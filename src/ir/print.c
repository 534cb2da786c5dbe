// Graphs as text. Values are named %0, %1 and so on, by their ids:
//
//     %2: f32[batch, 8] = matmul %0, %1, bias %3, clamp(0, inf)
//     %4: f32[batch, 8] = map mul(%2, sigmoid(%2))
#include <inttypes.h>

#include "ir/internal.h"
#include "ir/primitives.h"
#include "ir/quantized.h"

// Deeper bodies are left out, which limits recursion.
enum { INDENT_WIDTH = 2, MAX_PRINTED_DEPTH = 64, MAX_PRINTED_ELEMENTS = 8 };

const char *primitive_name(Primitive primitive) {
    static const char *const names[PRIMITIVE_COUNT] = {
        [PRIMITIVE_INPUT] = "input",
        [PRIMITIVE_CONST] = "const",
        [PRIMITIVE_DIMS] = "dims",
        [PRIMITIVE_IOTA] = "iota",
        [PRIMITIVE_RANDOM] = "random",
        [PRIMITIVE_READ] = "read",
        [PRIMITIVE_VIEW] = "view",
        [PRIMITIVE_CONCAT] = "concat",
        [PRIMITIVE_PAD] = "pad",
        [PRIMITIVE_GATHER] = "gather",
        [PRIMITIVE_SCATTER] = "scatter",
        [PRIMITIVE_MAP] = "map",
        [PRIMITIVE_REDUCE] = "reduce",
        [PRIMITIVE_SCAN] = "scan",
        [PRIMITIVE_SORT] = "sort",
        [PRIMITIVE_COMPACT] = "compact",
        [PRIMITIVE_MATMUL] = "matmul",
        [PRIMITIVE_CONV] = "conv",
        [PRIMITIVE_POOL] = "pool",
        [PRIMITIVE_RESAMPLE] = "resample",
        [PRIMITIVE_SOFTMAX] = "softmax",
        [PRIMITIVE_NORM] = "norm",
        [PRIMITIVE_ATTENTION] = "attention",
        [PRIMITIVE_RECURRENT] = "recurrent",
        [PRIMITIVE_INTEGER_MATMUL] = "integer matmul",
        [PRIMITIVE_INTEGER_CONV] = "integer conv",
        [PRIMITIVE_NARROW_MATMUL] = "narrow matmul",
        [PRIMITIVE_BYTE_POOL] = "byte pool",
        [PRIMITIVE_IF] = "if",
        [PRIMITIVE_LOOP] = "loop",
        [PRIMITIVE_HOST] = "host",
    };
    return names[primitive];
}

static const char *separator(int index) {
    return index ? ", " : "";
}

static void print_syms(Text *text, const Sym *syms, int count) {
    text_append(text, "[");
    for (int i = 0; i < count; i++) {
        text_append(text, "%s", separator(i));
        sym_print(text, syms[i]);
    }
    text_append(text, "]");
}

void type_print(Text *text, DType dtype, const Shape *shape) {
    text_append(text, "%s", dtype_name(dtype));
    print_syms(text, shape->sizes, shape->rank);
}

static void print_value(Text *text, Value x) {
    if (!x || is_poison(x)) {
        text_append(text, "%s", x ? "poison" : "_");
    } else {
        text_append(text, "%%%d", x->id);
    }
}

static void print_number(Text *text, DType dtype, const void *data, int64_t index) {
    if (dtype == TALLOW_STRING) {
        text_append(text, "\"%s\"", string_at(&(Array){.data = (void *)data}, index)->bytes);
    } else if (dtype_is_float(dtype)) {
        text_append(text, "%g", dtype_get_double(dtype, data, index));
    } else {
        text_append(text, "%" PRId64, dtype_get_int(dtype, data, index));
    }
}

// ---- Programs ----

typedef struct ProgramPrinter {
    Text *text;
    const Node *map;
    int uses[PROGRAM_MAX_LENGTH];
} ProgramPrinter;

// A result that is used twice is written once, under a name.
static bool has_name(const ProgramPrinter *printer, int step) {
    ScalarOp op = printer->map->attributes.program->code[step].op;
    return printer->uses[step] > 1 && scalar_op_info(op)->arity > 0;
}

// Recurses no deeper than PROGRAM_MAX_LENGTH.
static void print_instruction(const ProgramPrinter *printer, int step) {
    Text *text = printer->text;
    const Instruction *instruction = &printer->map->attributes.program->code[step];
    const ScalarOpInfo *info = scalar_op_info(instruction->op);
    if (instruction->op == SCALAR_LOAD) {
        print_value(text, printer->map->inputs[instruction->operands[0]]);
        return;
    }
    if (instruction->op == SCALAR_CONSTANT) {
        print_number(text, dtype_widened(instruction->dtype), &instruction->constant, 0);
        return;
    }
    bool is_cast = instruction->op == SCALAR_CAST;
    text_append(text, "%s(", is_cast ? dtype_name(instruction->dtype) : info->name);
    for (int i = 0; i < info->arity; i++) {
        int operand = instruction->operands[i];
        text_append(text, "%s", separator(i));
        if (has_name(printer, operand)) {
            text_append(text, "t%d", operand);
        } else {
            print_instruction(printer, operand);
        }
    }
    text_append(text, ")");
}

static void print_program(Text *text, const Node *map) {
    const Program *program = map->attributes.program;
    ProgramPrinter printer = {.text = text, .map = map};
    for (int step = 0; step < program->length; step++) {
        for (int i = 0; i < scalar_op_info(program->code[step].op)->arity; i++) {
            printer.uses[program->code[step].operands[i]]++;
        }
    }
    text_append(text, " ");
    for (int step = 0; step < program->length - 1; step++) {
        if (has_name(&printer, step)) {
            text_append(text, "t%d = ", step);
            print_instruction(&printer, step);
            text_append(text, "; ");
        }
    }
    print_instruction(&printer, program->length - 1);
}

// ---- Attributes ----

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

static void print_product(Text *text, const Node *node) {
    static const char *const roles[EPILOGUE_END] = {
        [EPILOGUE_SCALE] = "scale", [EPILOGUE_BIAS] = "bias", [EPILOGUE_RESIDUAL] = "residual",
        [EPILOGUE_SLOPE] = "slope", [EPILOGUE_GATE] = "gate", [EPILOGUE_SKIP] = "skip",
    };
    const Epilogue *epilogue = &node->attributes.product.epilogue;
    if (node->primitive == PRIMITIVE_CONV || node->primitive == PRIMITIVE_INTEGER_CONV) {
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
        if (node->inputs[i]) {
            text_append(text, ", %s ", roles[i]);
            print_value(text, node->inputs[i]);
        }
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

static void print_attributes(Text *text, const Node *node) {
    static const char *const reductions[] = {"sum", "mean",   "product", "min",
                                             "max", "argmin", "argmax",  "log-sum-exp"};
    static const char *const pools[] = {"max", "average", "padded average", "sum"};
    static const char *const cells[] = {"rnn", "gru", "lstm"};
    const Attributes *attributes = &node->attributes;
    switch (node->primitive) {
    case PRIMITIVE_MAP:
        print_program(text, node);
        break;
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
    case PRIMITIVE_MATMUL:
    case PRIMITIVE_CONV:
    case PRIMITIVE_INTEGER_MATMUL:
    case PRIMITIVE_INTEGER_CONV:
    case PRIMITIVE_NARROW_MATMUL:
        print_product(text, node);
        break;
    case PRIMITIVE_POOL:
    case PRIMITIVE_BYTE_POOL:
        text_append(text, ", %s", pools[attributes->pool.kind]);
        print_window(text, node, &attributes->pool.window);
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
    case PRIMITIVE_ATTENTION:
        text_append(text, ", scale %g", attributes->attention.scale);
        print_flag(text, attributes->attention.zeroes_nan, "zeroes nan");
        print_flag(text, attributes->attention.mask_replaces, "mask replaces");
        break;
    case PRIMITIVE_RECURRENT:
        text_append(text, ", %s", cells[attributes->recurrent.cell]);
        break;
    case PRIMITIVE_HOST:
        text_append(text, ", %s", attributes->host.name);
        break;
    default:
        print_movement_attributes(text, node);
        break;
    }
}

// ---- Nodes and graphs ----

// How many operands are listed before the attributes, which show any others.
static int count_plain_operands(const Node *node) {
    if (node->primitive == PRIMITIVE_MAP) {
        return 0;
    }
    if (has_epilogue(node->primitive)) {
        return EPILOGUE_SCALE;
    }
    int count = node->input_count;
    while (count > 0 && !node->inputs[count - 1]) {
        count--;
    }
    return count;
}

static void print_values(Text *text, const Value *values, int count) {
    for (int i = 0; i < count; i++) {
        text_append(text, "%s", i ? ", " : " ");
        print_value(text, values[i]);
    }
}

static void print_node(Text *text, const Node *node) {
    for (int i = 0; i < node->output_count; i++) {
        text_append(text, "%s%%%d: ", separator(i), node->outputs[i].id);
        type_print(text, node->outputs[i].dtype, &node->outputs[i].shape);
    }
    text_append(text, "%s%s", node->output_count ? " = " : "", primitive_name(node->primitive));
    print_values(text, node->inputs, count_plain_operands(node));
    print_attributes(text, node);
    quantized_print(text, node);
    for (int i = 0; node->primitive == PRIMITIVE_READ && i < node->definitions.count; i++) {
        text_append(text, "%s", i ? ", " : " into ");
        sym_print(text, node->definitions.items[i].symbol);
    }
    text_append(text, "\n");
}

static void indent(Text *text, int depth) {
    text_append(text, "%*s", depth * INDENT_WIDTH, "");
}

// Recurses no deeper than MAX_PRINTED_DEPTH.
static void print_graph(Text *text, const Graph *graph, int depth) {
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        indent(text, depth);
        print_node(text, node);
        int body_count = node->primitive == PRIMITIVE_IF ? 2 : node->primitive == PRIMITIVE_LOOP;
        for (int body = 0; body < body_count && depth < MAX_PRINTED_DEPTH; body++) {
            if (body > 0) {
                indent(text, depth);
                text_append(text, "else\n");
            }
            print_graph(text, node->attributes.control.bodies[body], depth + 1);
        }
    }
    for (int i = 0; i < graph->checks.count; i++) {
        indent(text, depth);
        text_append(text, "%s ", graph->checks.items[i].is_assumption ? "assume" : "check");
        sym_print(text, graph->checks.items[i].truth);
        text_append(text, "\n");
    }
    indent(text, depth);
    if (graph->fault) {
        text_append(text, "fail: %s", graph->fault);
    } else {
        text_append(text, "return");
        print_values(text, graph->outputs.items, graph->outputs.count);
    }
    text_append(text, "\n");
}

void graph_print(Text *text, const Graph *graph) {
    print_graph(text, graph, 0);
}
