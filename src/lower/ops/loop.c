// Loop. The body is first lowered for the carried values' initial shapes, and again with a symbol
// for each size that it turns out to change.
#include "lower/objects.h"
#include "lower/ops/body.h"
#include "lower/ops/families.h"

enum { LIMIT, GO, FIRST_CARRIED }; // the inputs of the node, and of its body
enum { NEXT_GO, FIRST_RESULT };    // the outputs of its body

// Nested loops multiply the attempts, so after this many in a nest all sizes are taken to change.
enum { MAX_RETRIES = 256 };

typedef struct Loop {
    const OnnxGraph *source;
    int carried_count;
    AxisSet *varying;    // the axes of each carried value that change between turns
    ObjectType *objects; // the type that covers each carried object in every turn
    int sym_count;       // before the body
    Value *inputs;       // of the body
    Value *results;      // of the body
    Graph *body;
} Loop;

static Value carried_input(Ir *ir, Value initial, AxisSet varying, const char *name) {
    Shape shape = initial->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (varying & (1U << axis)) {
            const char *size_name = text_format(ir->arena, "%s_%d", name, axis);
            shape.sizes[axis] = sym_symbol(ir->syms, SYMBOL_DATA_SIZE, size_name, NULL);
        }
    }
    Value x = ir_input(ir, initial->dtype, &shape, NULL);
    for (int axis = 0; axis < shape.rank && !is_poison(x); axis++) {
        if (varying & (1U << axis)) {
            ir_define(ir, x->node, (Definition){.symbol = shape.sizes[axis], .position = axis});
        }
    }
    return x;
}

static void lower_body(Lowering *l, Loop *loop) {
    Ir *ir = l->ir;
    const OnnxValueInfo *declared = loop->source->inputs.items;
    int input_count = FIRST_CARRIED + loop->carried_count;
    Value *inputs = NEW_ARRAY(ir->arena, Value, input_count);
    loop->inputs = inputs;
    ir_begin_graph(ir);
    inputs[LIMIT] = ir_input(ir, TALLOW_INT64, &(Shape){0}, NULL);
    inputs[GO] = ir_input(ir, TALLOW_BOOL, &(Shape){0}, NULL);
    for (int i = FIRST_CARRIED; i < input_count; i++) {
        inputs[i] =
            carried_input(ir, input(l, i), loop->varying[i - FIRST_CARRIED], declared[i].name);
        if (input(l, i)->object) {
            with_object_type(ir, inputs[i], loop->objects[i - FIRST_CARRIED]);
        }
    }
    Scope *scope = open_body(l);
    for (int i = 0; i < input_count; i++) {
        // Some bodies declare the turn and the condition as vectors of one element.
        Value x = i < FIRST_CARRIED ? append_axes(ir, inputs[i], declared[i].rank) : inputs[i];
        scope_bind(scope, (Binding){.name = declared[i].name, .value = x});
    }
    loop->results = lower_graph(scope, loop->source);

    // Without an initial condition, the standard ignores the body's.
    Value go = input(l, GO) ? loop->results[NEXT_GO] : ir_scalar(ir, TALLOW_BOOL, 1);
    if (!is_poison(go) && go->dtype != TALLOW_BOOL) {
        ir_fail(ir, "the body's condition has type %s; expected bool", dtype_name(go->dtype));
    }
    loop->results[NEXT_GO] = ir_reshape(ir, go, &(Shape){0});
    loop->body = ir_end_graph(ir, loop->results, loop->source->outputs.count);
}

// Marks the sizes that the body changes, and returns whether any is new.
static bool find_varying_sizes(Lowering *l, Loop *loop) {
    bool found = false;
    for (int i = 0; i < loop->carried_count; i++) {
        Value before = input(l, FIRST_CARRIED + i);
        before = before->object ? loop->inputs[FIRST_CARRIED + i] : before;
        Value after = loop->results[FIRST_RESULT + i];
        const char *name = loop->source->inputs.items[FIRST_CARRIED + i].name;
        if (is_poison(after) || is_poison(before)) {
            continue; // the fault may come of a size that another value turns out to change
        }
        if (!are_compatible(before, after)) {
            ir_fail(l->ir, "the body changes the type of \"%s\" from %s to %s", name,
                    value_kind_text(l->ir->arena, before), value_kind_text(l->ir->arena, after));
        } else if (after->object) {
            ObjectType type = outer_type(after->object, loop->sym_count);
            found |= cover_type(&loop->objects[i], &type);
        } else if (after->shape.rank != before->shape.rank) {
            ir_unsupported(l->ir, "changing the rank of \"%s\" from %d to %d is not supported",
                           name, before->shape.rank, after->shape.rank);
        }
        for (int axis = 0; axis < before->shape.rank && !l->ir->stopped; axis++) {
            if (after->shape.sizes[axis] != before->shape.sizes[axis]) {
                found |= !(loop->varying[i] & (1U << axis));
                loop->varying[i] |= 1U << axis;
            }
        }
    }
    return found && !l->ir->stopped;
}

// A sequence that starts empty says nothing of its items' rank, which the body may need at once.
static void start_object_types(Lowering *l, Loop *loop) {
    loop->objects = NEW_ARRAY(l->ir->arena, ObjectType, loop->carried_count);
    for (int i = 0; i < loop->carried_count; i++) {
        const ObjectType *initial = input(l, FIRST_CARRIED + i)->object;
        int declared_rank = loop->source->inputs.items[FIRST_CARRIED + i].rank;
        if (!initial) {
            continue;
        }
        ObjectType *type = &loop->objects[i];
        *type = *initial;
        type->items = NULL;
        type->length = NULL;
        if (type->shape.rank == RANK_NONE && declared_rank > 0 && !type->nesting.key) {
            type->dtype = loop->source->inputs.items[FIRST_CARRIED + i].dtype;
            type->shape = (Shape){.rank = declared_rank};
        }
    }
}

static void settle_body(Lowering *l, Loop *loop) {
    start_object_types(l, loop);
    Driver *driver = l->scope->driver;
    const Lowered before = *driver->result;
    driver->loop_retries = driver->loop_depth++ == 0 ? 0 : driver->loop_retries;
    for (;;) {
        for (int i = 0; i < loop->carried_count && driver->loop_retries >= MAX_RETRIES; i++) {
            loop->varying[i] = ~(AxisSet)0;
            loop->objects[i].shape = (Shape){.rank = RANK_MIXED};
            loop->objects[i].nesting.optional = true;
        }
        lower_body(l, loop);
        if (!find_varying_sizes(l, loop)) {
            driver->loop_depth--;
            return;
        }
        driver->loop_retries++;
        *driver->result = before; // forgets what the attempt reported
    }
}

static OutputType result_type(Lowering *l, const Loop *loop, int index) {
    Value result = loop->results[FIRST_RESULT + index];
    OutputType type = {.dtype = result->dtype};
    AxisSet varying = index < loop->carried_count ? loop->varying[index] : 0;
    int first = index < loop->carried_count ? 0 : 1;
    if (first && result->object) {
        ir_fail(l->ir, "a scan output is a %s; expected a tensor",
                value_kind_text(l->ir->arena, result));
    }
    if (!ir_require_axis_count(l->ir, first + result->shape.rank)) {
        return type;
    }
    type.shape.rank = first + result->shape.rank;
    for (int axis = 0; axis < result->shape.rank; axis++) {
        Sym size = result->shape.sizes[axis];
        if (!(varying & (1U << axis)) && is_outer_size(size, loop->sym_count)) {
            type.shape.sizes[first + axis] = size;
        }
    }
    return type;
}

static bool check_arity(Lowering *l, const Loop *loop) {
    if (!input(l, LIMIT) && !input(l, GO)) {
        ir_fail(l->ir, "the loop never ends: it has no trip count and no condition");
    }
    return expect_body_arity(l, loop->source, FIRST_CARRIED + loop->carried_count,
                             FIRST_RESULT + (int)max_i64(loop->carried_count, l->output_count));
}

static Operands loop_operands(Lowering *l) {
    Ir *ir = l->ir;
    Value limit = scalar_input(l, LIMIT);
    Value go = scalar_input(l, GO);
    Operands operands = {0};
    LIST_PUSH(ir->arena, &operands, limit ? limit : ir_scalar_int(ir, TALLOW_INT64, INT64_MAX));
    LIST_PUSH(ir->arena, &operands, go ? go : ir_scalar(ir, TALLOW_BOOL, 1));
    for (int i = FIRST_CARRIED; i < l->input_count; i++) {
        LIST_PUSH(ir->arena, &operands, input(l, i));
    }
    return operands;
}

static void lower_loop(Lowering *l) {
    Ir *ir = l->ir;
    Operands operands = loop_operands(l);
    Loop loop = {
        .source = find_attribute(l, "body")->graph,
        .carried_count = operands.count - FIRST_CARRIED,
        .varying = NEW_ARRAY(ir->arena, AxisSet, operands.count),
    };
    if (!check_arity(l, &loop)) {
        return;
    }
    loop.sym_count = sym_table_count(ir->syms);
    settle_body(l, &loop);
    if (!append_captures(l, &operands) || any_poison(loop.results, loop.source->outputs.count)) {
        output_poison(l);
        return;
    }

    int count = loop.source->outputs.count - FIRST_RESULT;
    OutputType *types = NEW_ARRAY(ir->arena, OutputType, count);
    for (int i = 0; i < count; i++) {
        types[i] = result_type(l, &loop, i);
    }
    Attributes *attributes = NEW(ir->arena, Attributes);
    attributes->control.bodies[0] = loop.body;
    attributes->control.carried_count = loop.carried_count;
    attributes->control.declared = declared_output_shapes(ir, loop.source) + FIRST_RESULT;
    NodeSpec spec = {
        .primitive = PRIMITIVE_LOOP,
        .inputs = operands.items,
        .input_count = operands.count,
        .outputs = types,
        .output_count = count,
        .attributes = attributes,
    };
    l->outputs = NEW_ARRAY(ir->arena, Value, count); // the node may name only the first few
    ir_add_node(ir, &spec, l->outputs);
    for (int i = 0; i < loop.carried_count; i++) {
        if (input(l, FIRST_CARRIED + i)->object) {
            with_object_type(ir, l->outputs[i], loop.objects[i]);
        }
    }
}

const Operator LOOP_OPERATORS[] = {
    {"Loop", lower_loop, 0},
    {0},
};
