#include "lower/ops/repeat.h"

#include "lower/objects.h"

enum { FIRST_CARRIED = 2 }; // after the count and the condition

// A tensor's contents are dropped, since a turn may change them.
static Value turn_input(Ir *ir, Value x) {
    return x->object ? input_like(ir, x) : ir_input(ir, x->dtype, &x->shape, NULL);
}

Repeat repeat_begin(Ir *ir, Sym turns, const Value *operands, int count, int carried_count) {
    Repeat loop = {
        .inputs = NEW_ARRAY(ir->arena, Value, count),
        .turns = turns,
        .carried_count = carried_count,
    };
    LIST_PUSH(ir->arena, &loop.operands, ir_dim(ir, TALLOW_INT64, turns));
    LIST_PUSH(ir->arena, &loop.operands, ir_scalar(ir, TALLOW_BOOL, 1));
    loop.sym_count = sym_table_count(ir->syms);
    ir_begin_graph(ir);
    loop.turn = ir_input(ir, TALLOW_INT64, &(Shape){0}, NULL);
    ir_input(ir, TALLOW_BOOL, &(Shape){0}, NULL);
    for (int i = 0; i < count; i++) {
        Value x = operands[i];
        if (x) {
            LIST_PUSH(ir->arena, &loop.operands, x);
            loop.inputs[i] = is_poison(x) ? x : turn_input(ir, x);
        }
    }
    return loop;
}

static void require_unchanged(Ir *ir, Value before, Value after) {
    if (is_poison(before) || is_poison(after)) {
        return;
    }
    if (after->dtype != before->dtype) {
        ir_fail(ir, "a turn changes the type of a state from %s to %s", dtype_name(before->dtype),
                dtype_name(after->dtype));
    } else if (after->shape.rank != before->shape.rank) {
        ir_fail(ir, "a turn changes the rank of a state from %d to %d", before->shape.rank,
                after->shape.rank);
    }
    for (int axis = 0; axis < before->shape.rank && !ir->stopped; axis++) {
        ir_require_equal(ir, before->shape.sizes[axis], after->shape.sizes[axis],
                         "a turn changes the size of a state");
    }
}

static OutputType stack_type(Ir *ir, const Repeat *loop, Value element) {
    OutputType type = {element->dtype, *SHAPE(loop->turns)};
    for (int axis = 0; axis < element->shape.rank; axis++) {
        Sym size = element->shape.sizes[axis];
        ir_append_size(ir, &type.shape, is_outer_size(size, loop->sym_count) ? size : NULL);
    }
    return type;
}

Value *repeat_end(Ir *ir, Repeat *loop, const Value *results, int count) {
    Operands body_outputs = {0};
    OutputType *types = NEW_ARRAY(ir->arena, OutputType, count);
    LIST_PUSH(ir->arena, &body_outputs, ir_scalar(ir, TALLOW_BOOL, 1));
    for (int i = 0; i < count; i++) {
        LIST_PUSH(ir->arena, &body_outputs, results[i]);
        bool carries_object = i < loop->carried_count && loop->inputs[i]->object;
        if (results[i]->object && !carries_object) {
            ir_fail(ir, "a turn gives a %s; expected a tensor",
                    value_kind_text(ir->arena, results[i]));
        } else if (i < loop->carried_count) {
            Value initial = loop->operands.items[FIRST_CARRIED + i];
            require_unchanged(ir, initial, results[i]);
            types[i] = (OutputType){initial->dtype, initial->shape};
        } else {
            types[i] = stack_type(ir, loop, results[i]);
        }
    }
    Attributes *attributes = NEW(ir->arena, Attributes);
    attributes->control.bodies[0] = ir_end_graph(ir, body_outputs.items, body_outputs.count);
    attributes->control.carried_count = loop->carried_count;
    attributes->control.declared = loop->declared;
    NodeSpec spec = {
        .primitive = PRIMITIVE_LOOP,
        .inputs = loop->operands.items,
        .input_count = loop->operands.count,
        .outputs = types,
        .output_count = count,
        .attributes = attributes,
    };
    Value *outputs = NEW_ARRAY(ir->arena, Value, count);
    for (int i = 0; i < count; i++) {
        outputs[i] = ir->poison;
    }
    if (!any_poison(results, count)) {
        ir_add_node(ir, &spec, outputs);
    }
    return outputs;
}

Value repeat_element(Ir *ir, const Repeat *loop, int index) {
    return loop->inputs[index] ? ir_gather(ir, loop->inputs[index], 0, &loop->turn, 1) : NULL;
}
