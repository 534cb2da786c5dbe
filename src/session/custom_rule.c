// Runs a custom operator's shape rule while the model is lowered.
#include "base/lock.h"
#include "session/custom.h"

// ---- What the rule calls ----

// Running out of memory must not unwind through the caller's frames, so each request of the builder
// has a guard of its own.
typedef struct Request {
    Ir *ir;
    Sym a;
    Sym b;
    int64_t number;
    const char *text;
    Sym result;
} Request;

static bool in_rule(tallow_node *node) {
    return node && node_expect(node, node->ir, "the kernel called a function that is for the rule");
}

static bool serve(tallow_node *node, bool (*body)(void *context, Error *error), Request *request) {
    if (!in_rule(node)) {
        return false;
    }
    request->ir = node->ir;
    node->failed = !arena_guard(body, request, node->error);
    return !node->failed;
}

static bool make_constant(void *context, Error *error) {
    (void)error;
    Request *request = context;
    request->result = ir_int(request->ir, request->number);
    return true;
}

tallow_extent tallow_extent_of(tallow_node *node, int64_t value) {
    Request request = {.number = value};
    return serve(node, make_constant, &request) ? (tallow_extent)request.result : NULL;
}

static bool compute(void *context, Error *error) {
    static Sym (*const OPERATIONS[])(Sym, Sym) = {
        [TALLOW_ADD] = sym_add,    [TALLOW_SUBTRACT] = sym_sub, [TALLOW_MULTIPLY] = sym_mul,
        [TALLOW_DIVIDE] = sym_div, [TALLOW_MINIMUM] = sym_min,  [TALLOW_MAXIMUM] = sym_max,
    };
    Request *request = context;
    if (request->number < 0 || request->number >= COUNT_OF(OPERATIONS)) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "the rule asks for an unknown operation");
    }
    if (request->a && request->b) {
        request->result = OPERATIONS[request->number](request->a, request->b);
    }
    return true;
}

tallow_extent tallow_extent_compute(tallow_node *node, tallow_extent a, tallow_arithmetic operation,
                                    tallow_extent b) {
    Request request = {.a = (Sym)a, .b = (Sym)b, .number = operation};
    return serve(node, compute, &request) ? (tallow_extent)request.result : NULL;
}

static bool print(void *context, Error *error) {
    (void)error;
    Request *request = context;
    Text text = {.arena = request->ir->arena};
    sym_print(&text, request->a);
    request->text = text_string(&text);
    return true;
}

tallow_size tallow_extent_describe(tallow_node *node, tallow_extent extent) {
    Request request = {.a = (Sym)extent};
    if (extent && sym_is_constant(request.a, &request.number)) {
        return (tallow_size){request.number, NULL};
    }
    return (tallow_size){-1, extent && serve(node, print, &request) ? request.text : "?"};
}

static bool require_equal(void *context, Error *error) {
    const Request *request = context;
    if (!request->a || !request->b || !request->text) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "a requirement needs two sizes and a message");
    }
    ir_require_equal(request->ir, request->a, request->b,
                     text_format(request->ir->arena, "%s", request->text));
    return true;
}

void tallow_extent_require_equal(tallow_node *node, tallow_extent a, tallow_extent b,
                                 const char *message) {
    serve(node, require_equal, &(Request){.a = (Sym)a, .b = (Sym)b, .text = message});
}

const tallow_type *tallow_node_input_type(const tallow_node *node, size_t index) {
    bool exists = index < tallow_node_input_count(node) && node->input_types;
    return exists && node->input_types[index].dtype ? &node->input_types[index] : NULL;
}

void tallow_node_declare_output(tallow_node *node, size_t index, const tallow_type *type) {
    if (!in_rule(node) || !node_expect_output(node, index)) {
        return;
    }
    tallow_type given = type ? *type : (tallow_type){0};
    bool is_valid = dtype_is_known(given.dtype) && given.rank >= 0 && given.rank <= MAX_RANK;
    if (node_expect(node, is_valid, "the rule gives output %zu no valid type or rank", index)) {
        node->output_types[index] = given;
    }
}

// ---- Lowering ----

// The kernel may run long after the model's bytes have gone, so this is a copy.
static tallow_array copy_attribute(Ir *ir, const OnnxAttribute *attribute) {
    Array *array = NEW(ir->arena, Array);
    bool is_array = attribute->kind != ONNX_ATTRIBUTE_NONE &&
                    attribute->kind != ONNX_ATTRIBUTE_GRAPH &&
                    attribute->kind != ONNX_ATTRIBUTE_OTHER;
    refuse_cut_text(ir, attribute);
    if (!is_array || !ir_constant_array(attribute_constant(ir, attribute), array)) {
        ir_unsupported(ir, "attribute \"%s\" is of a kind that is not supported", attribute->name);
        return (tallow_array){0};
    }
    array->data = arena_copy(ir->arena, array->data, array_bytes(array));
    return array_for_caller(ir->arena, attribute->name, array);
}

static const CustomNode *describe_node(Lowering *l, const tallow_operator *definition) {
    Arena *arena = l->ir->arena;
    const OnnxNode *source = arena_copy(arena, l->node, sizeof *l->node);
    tallow_array *attributes = NEW_ARRAY(arena, tallow_array, source->attributes.count);
    for (int i = 0; i < source->attributes.count; i++) {
        attributes[i] = copy_attribute(l->ir, &source->attributes.items[i]);
    }
    return arena_copy(arena, &(CustomNode){definition, source, attributes}, sizeof(CustomNode));
}

static const tallow_type *describe_inputs(Lowering *l) {
    tallow_type *types = NEW_ARRAY(l->ir->arena, tallow_type, l->input_count);
    for (int i = 0; i < l->input_count; i++) {
        Value x = input(l, i);
        if (!x) {
            continue;
        }
        if (x->object) {
            ir_unsupported(l->ir, "input %d is no tensor, which is not supported here", i);
        }
        types[i] = (tallow_type){.dtype = x->dtype, .rank = x->shape.rank};
        for (int axis = 0; axis < x->shape.rank; axis++) {
            types[i].shape[axis] = (tallow_extent)x->shape.sizes[axis];
        }
    }
    return types;
}

static void add_node(Lowering *l, const CustomNode *custom, const tallow_type *declared) {
    Ir *ir = l->ir;
    OutputType *types = NEW_ARRAY(ir->arena, OutputType, l->output_count);
    LIST(Sym) params = {0};
    for (int i = 0; i < l->output_count; i++) {
        if (declared[i].dtype == TALLOW_STRING) {
            ir_unsupported(ir, "an output of strings is not supported for a custom operator");
        }
        types[i] = (OutputType){.dtype = declared[i].dtype, .shape.rank = declared[i].rank};
        for (int axis = 0; axis < declared[i].rank; axis++) {
            Sym size = types[i].shape.sizes[axis] = (Sym)declared[i].shape[axis];
            if (size) {
                ir_require_size(ir, size, "the rule gives a size that is negative or too large");
            }
            LIST_PUSH(ir->arena, &params, size ? size : ir_int(ir, SIZE_UNDECLARED));
        }
    }
    Attributes *attributes = NEW(ir->arena, Attributes);
    attributes->host.name = "custom operator";
    attributes->host.function = host_run_custom;
    attributes->host.data = custom;
    NodeSpec spec = {
        .primitive = PRIMITIVE_HOST,
        .inputs = l->inputs,
        .input_count = l->input_count,
        .params = params.items,
        .param_count = params.count,
        .outputs = types,
        .output_count = l->output_count,
        .attributes = attributes,
    };
    ir_add_node(ir, &spec, l->outputs);
}

void lower_custom(Lowering *l, const void *context) {
    const tallow_operator *definition = context;
    Ir *ir = l->ir;
    Error error;
    tallow_node node = {
        .custom = describe_node(l, definition),
        .error = &error,
        .ir = ir,
        .input_types = describe_inputs(l),
        .output_types = NEW_ARRAY(ir->arena, tallow_type, l->output_count),
    };
    if (l->output_count == 0) {
        ir_fail(ir, "there are 0 outputs; expected at least 1");
    }
    if (ir->stopped) {
        return;
    }
    int postponements = forks_suspend_postponing();
    definition->rule(&node, definition->context);
    forks_resume_postponing(postponements);
    arena_checkpoint();
    for (int i = 0; i < l->output_count; i++) {
        node_expect(&node, node.output_types[i].dtype, "the rule does not declare output %d", i);
    }
    if (!node.failed) {
        add_node(l, node.custom, node.output_types);
    } else if (error.status == TALLOW_ERROR_MEMORY) {
        arena_unwind(&error);
    } else {
        ir_fail(ir, "%s", error.message);
    }
}
