// Graphs as text. Values are named %0, %1 and so on, by their ids:
//
//     %2: f32[batch, 8] = matmul %0, %1, bias %3, clamp(0, inf)
//     %4: f32[batch, 8] = map mul(%2, sigmoid(%2))
#include "ir/print.h"

#include <inttypes.h>

#include "ir/builder.h"

// Deeper bodies are left out, which limits recursion.
enum { INDENT_WIDTH = 2, MAX_PRINTED_DEPTH = 64 };

void print_syms(Text *text, const Sym *syms, int count) {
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

void print_value(Text *text, Value x) {
    if (!x || is_poison(x)) {
        text_append(text, "%s", x ? "poison" : "_");
    } else {
        text_append(text, "%%%d", x->id);
    }
}

void print_number(Text *text, DType dtype, const void *data, int64_t index) {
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

void print_program(Text *text, const Node *map) {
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

// ---- Nodes and graphs ----

// How many operands are listed before the attributes, which show any others.
static int count_plain_operands(const Node *node) {
    if (node->primitive == PRIMITIVE_MAP) {
        return 0;
    }
    if (has_epilogue(node->primitive)) {
        return EPILOGUE_SCALE;
    }
    int count = narrow_blocks(node) ? NARROW_SCALES : node->input_count;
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
