// A normalization before a Winograd convolution, done as the input is transformed. It cannot fold
// into the weights, because the padding must stay zero.
#include "cpu/conv.h"
#include "cpu/fixed.h"

// If `*at` applies `op` to anything and an instruction of kind `second`, gives that instruction and
// moves on to the first operand.
static const Instruction *peel(const Program *program, const Instruction **at, ScalarOp op,
                               ScalarOp second) {
    const Instruction *outer = *at;
    if (outer->op != op || outer->dtype != TALLOW_FLOAT32 ||
        program->code[outer->operands[1]].op != second) {
        return NULL;
    }
    *at = &program->code[outer->operands[0]];
    return &program->code[outer->operands[1]];
}

static bool read_formula(const Node *map, PrologueFormula *formula) {
    const Program *program = map->attributes.program;
    const Instruction *at = &program->code[program->length - 1];
    const Instruction *least = peel(program, &at, SCALAR_MAX, SCALAR_CONSTANT);
    const Instruction *shift = peel(program, &at, SCALAR_ADD, SCALAR_LOAD);
    const Instruction *scale = peel(program, &at, SCALAR_MUL, SCALAR_LOAD);
    if (!shift || !scale || at->op != SCALAR_LOAD || (least && least->constant.f32 != 0)) {
        return false;
    }
    *formula =
        (PrologueFormula){at->operands[0], scale->operands[0], shift->operands[0], least != NULL};
    return true;
}

bool prologue_can_join(const Step *conv) {
    const Window *window = &conv->node->attributes.product.window;
    PrologueFormula formula;
    return window->rank == 2 && window->kernel[0] > 1 && conv->feeder &&
           conv->feeder->node->primitive == PRIMITIVE_MAP &&
           conv->node->attributes.product.groups == 1 && !fixed_weights(conv) &&
           read_formula(conv->feeder->node, &formula);
}

static bool lies_like(const Array *a, const Array *b) {
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++) {
        same = a->sizes[axis] == b->sizes[axis] &&
               (a->sizes[axis] == 1 || a->strides[axis] == b->strides[axis]);
    }
    return same;
}

static bool is_vector_of(const Array *array, int64_t channels) {
    const int last = array->rank - 1;
    bool is = last >= 0 && array->sizes[last] == channels && array->strides[last] == 1;
    for (int axis = 0; is && axis < last; axis++) {
        is = array->sizes[axis] == 1 || array->strides[axis] == 0;
    }
    return is;
}

void prologue_bind(Launch *conv) {
    ConvState *state = conv->state;
    Launch *map = conv->joined;
    PrologueFormula *formula = &state->formula;
    if (state->winograd.form.size == 0 || map->step->lasts ||
        array_count(&conv->call.inputs[0]) == 0 || !read_formula(map->call.node, formula)) {
        return;
    }
    const Array *inputs = map->call.inputs;
    const int64_t channels = state->weights.layout.depth;
    state->has_prologue = lies_like(&inputs[formula->image], &conv->call.inputs[0]) &&
                          is_vector_of(&inputs[formula->scale], channels) &&
                          is_vector_of(&inputs[formula->shift], channels);
    if (state->has_prologue) {
        launch_defer(map);
    }
}

bool prologue_run_winograd(const Launch *conv, const Product *product, Seats seats) {
    const ConvState *state = conv->state;
    const Launch *map = conv->joined;
    const PrologueFormula *formula = &state->formula;
    if (!state->has_prologue) {
        return winograd_run(launch_cpu(conv), product, &state->winograd, seats);
    }
    const Array *inputs = map->call.inputs;
    const Prologue prologue = {inputs[formula->scale].data, inputs[formula->shift].data,
                               formula->rectifies};
    Product whole = *product;
    whole.input = inputs[formula->image].data;
    whole.prologue = &prologue;
    if (winograd_run(launch_cpu(conv), &whole, &state->winograd, seats)) {
        return true;
    }
    Error unused; // a map cannot fail
    (void)map->step->kernel->run(map, &unused);
    return false;
}
