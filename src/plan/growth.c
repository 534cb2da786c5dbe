// Finds the outputs that begin with the input that they are carried to, as a key-value cache does,
// and puts each where that input lies. Joining the two then copies only what is new.
#include "ir/layout.h"
#include "plan/planner.h"

static bool is_concat(Value x) {
    return x->node->primitive == PRIMITIVE_CONCAT;
}

// Whether x is input[index].
static bool is_pick(SymTable *syms, Value x, Value input, int index) {
    Layout layout;
    if (view_source(syms, x, &layout) != input || x->shape.rank != input->shape.rank - 1) {
        return false;
    }
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (x->shape.sizes[axis] != input->shape.sizes[axis + 1]) {
            return false;
        }
    }
    return layout_is_dense(syms, &layout) &&
           layout.offset == sym_mul_int(shape_count(syms, &x->shape), index);
}

// The value that x gives one more axis in front, or NULL.
static Value without_first_axis(SymTable *syms, Value x) {
    Layout layout;
    Value source = view_source(syms, x, &layout);
    bool same = x->shape.rank == source->shape.rank + 1 && sym_is(x->shape.sizes[0], 1) &&
                layout_is_dense(syms, &layout) && sym_is(layout.offset, 0);
    for (int axis = 0; same && axis < source->shape.rank; axis++) {
        same = x->shape.sizes[axis + 1] == source->shape.sizes[axis];
    }
    return same ? source : NULL;
}

// Some models hold keys and values in one tensor: they extend each, and stack the two again.
static int stacked_axis(SymTable *syms, const Node *stack, Value input) {
    if (stack->attributes.axis != 0 || !sym_is(input->shape.sizes[0], stack->input_count)) {
        return NO_AXIS;
    }
    int axis = NO_AXIS;
    for (int i = 0; i < stack->input_count; i++) {
        Value part = without_first_axis(syms, stack->inputs[i]);
        if (!part || !is_concat(part) || !is_pick(syms, part->node->inputs[0], input, i) ||
            (i > 0 && axis != part->node->attributes.axis + 1)) {
            return NO_AXIS;
        }
        axis = part->node->attributes.axis + 1;
    }
    return axis;
}

// The axis along which the output is the input and then more.
static int growth_axis(SymTable *syms, Value input, Value output) {
    if (!is_concat(output) || output->shape.rank != input->shape.rank) {
        return NO_AXIS;
    }
    const Node *concat = output->node;
    int axis =
        concat->inputs[0] == input ? concat->attributes.axis : stacked_axis(syms, concat, input);
    return axis == NO_AXIS || sym_is_constant(input->shape.sizes[axis], NULL) ? NO_AXIS : axis;
}

static Layout layout_with_room(Planner *planner, const Shape *shape, Growth *growth) {
    Layout layout = layout_dense(planner->ir->syms, shape);
    if (growth->axis == 0) {
        return layout;
    }
    growth->pitch = sym_symbol(planner->ir->syms, SYMBOL_INPUT_SIZE, "pitch", NULL);
    Sym stride = growth->pitch;
    for (int axis = growth->axis - 1; axis >= 0; axis--) {
        layout.strides[axis] = stride;
        stride = sym_mul(stride, shape->sizes[axis]);
    }
    return layout;
}

static void add_growth(Planner *planner, Growth growth) {
    const Graph *graph = planner->plan->graph;
    Value input = graph->inputs.items[growth.carry.input];
    Value output = graph->outputs.items[growth.carry.output];
    Operand *stored = &planner->values[input->id].stored;
    Operand place = {stored->buffer, .layout = layout_with_room(planner, &output->shape, &growth)};
    place.buffer->varies = true;
    *stored = place;
    stored->layout.shape = input->shape;
    planner->outputs[growth.carry.output] = place;
    if (is_concat(output)) {
        planner->values[output->id].home = place;
    }
    LIST_PUSH(planner->ir->arena, &planner->plan->growths, growth);
}

void planner_find_growths(Planner *planner) {
    const Carries *carries = planner->carries;
    const Graph *graph = planner->plan->graph;
    for (int i = 0; carries && i < carries->count; i++) {
        Carry carry = carries->items[i];
        Value input = graph->inputs.items[carry.input];
        Value output = graph->outputs.items[carry.output];
        int axis = input == output ? 0 : growth_axis(planner->ir->syms, input, output);
        if (axis != NO_AXIS) {
            add_growth(planner, (Growth){carry, .axis = axis, .adds = input != output});
        }
    }
}
