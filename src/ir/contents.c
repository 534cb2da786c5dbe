// Follows the elements of small values through nodes, so that computed sizes stay expressions.
#include "ir/internal.h"

// The dense array, without data, of a value that is small enough to follow; else false.
static bool small_array(Value x, Array *array) {
    int64_t sizes[MAX_RANK];
    if (!shape_is_constant(&x->shape, sizes)) {
        return false;
    }
    *array = array_dense(x->dtype, x->shape.rank, sizes, NULL);
    return array_count(array) <= IR_MAX_CONTENTS;
}

static bool read_constant(Ir *ir, Value x, int64_t index, Fraction *element) {
    const char *bytes = blob_data(x->node->attributes.blob);
    Scalar number = {0};
    dtype_load(x->dtype, bytes + index * (int64_t)dtype_size(x->dtype), 1, 1, &number);
    return fraction_from_scalar(ir, x->dtype, number, element);
}

// Float constants are so common that they are read only when something is made from them.
static bool get_element(Ir *ir, Value x, int64_t index, Fraction *element) {
    if (x->contents) {
        *element = (Fraction){x->contents[index], 1};
        return true;
    }
    if (x->fractions) {
        *element = x->fractions[index];
        return true;
    }
    return x->node->primitive == PRIMITIVE_CONST && read_constant(ir, x, index, element);
}

static bool has_known_operands(const Node *node) {
    bool has_any = false;
    for (int i = 0; i < node->input_count; i++) {
        Value x = node->inputs[i];
        Array array;
        if (!x) {
            continue;
        }
        bool is_followed = x->contents || x->fractions;
        if (!small_array(x, &array) || !(is_followed || x->node->primitive == PRIMITIVE_CONST)) {
            return false;
        }
        has_any = has_any || is_followed;
    }
    return has_any;
}

// The elements of a node's output, as they are worked out.
typedef struct Tracking {
    Ir *ir;
    const Node *node;
    Array output;
    int64_t count;
    Fraction elements[IR_MAX_CONTENTS];
} Tracking;

static bool track_source(Tracking *tracking) {
    Ir *ir = tracking->ir;
    const Node *node = tracking->node;
    bool is_known = true;
    for (int i = 0; is_known && i < tracking->count; i++) {
        Fraction *element = &tracking->elements[i];
        if (node->primitive == PRIMITIVE_CONST) {
            is_known = read_constant(ir, &node->outputs[0], i, element);
        } else {
            Sym number = node->primitive == PRIMITIVE_DIMS ? node->params[i] : ir_int(ir, i);
            is_known = fraction_cast(ir, TALLOW_INT64, tracking->output.dtype,
                                     (Fraction){number, 1}, element);
        }
    }
    return is_known;
}

static bool track_view(Tracking *tracking) {
    Layout layout = view_layout(tracking->node);
    Array view;
    int64_t offset = 0;
    bool is_known = layout_is_constant(&layout, &view, &offset);
    for (int i = 0; is_known && i < tracking->count; i++) {
        is_known = get_element(tracking->ir, tracking->node->inputs[0],
                               offset + element_offset(&view, i), &tracking->elements[i]);
    }
    return is_known;
}

// Copies x into the block of the output that starts at `offset`.
static bool place_block(Tracking *tracking, Value x, int64_t offset) {
    Array block = tracking->output;
    bool is_known = shape_is_constant(&x->shape, block.sizes);
    for (int i = 0; is_known && i < array_count(&block); i++) {
        Fraction *element = &tracking->elements[offset + element_offset(&block, i)];
        is_known = get_element(tracking->ir, x, i, element);
    }
    return is_known;
}

static bool track_concat(Tracking *tracking) {
    const Node *node = tracking->node;
    int axis = node->attributes.axis;
    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        if (!place_block(tracking, node->inputs[i], start * tracking->output.strides[axis])) {
            return false;
        }
        start += sym_estimate(node->inputs[i]->shape.sizes[axis]);
    }
    return true;
}

static bool track_pad(Tracking *tracking) {
    const Node *node = tracking->node;
    Fraction fill = {ir_int(tracking->ir, 0), 1};
    if (node->attributes.pad_mode != PAD_CONSTANT ||
        (node->inputs[1] && !get_element(tracking->ir, node->inputs[1], 0, &fill))) {
        return false;
    }
    int64_t offset = 0;
    for (int axis = 0; axis < node->param_count; axis++) {
        int64_t before = 0;
        if (!sym_is_constant(node->params[axis], &before)) {
            return false;
        }
        offset += before * tracking->output.strides[axis];
    }
    for (int i = 0; i < tracking->count; i++) {
        tracking->elements[i] = fill;
    }
    return place_block(tracking, node->inputs[0], offset);
}

// Adds to `offset` where the indices' element number `pick` leads in `source`.
static bool follow_indices(const Node *gather, const Array *source, int64_t pick, int64_t *offset) {
    for (int i = 1; i < gather->input_count; i++) {
        const Sym *indices = gather->inputs[i]->contents;
        int axis = gather->attributes.axis + i - 1;
        int64_t size = source->sizes[axis];
        int64_t index = 0;
        if (!indices || !sym_is_constant(indices[pick], &index) || index < -size || index >= size) {
            return false;
        }
        *offset += (index < 0 ? index + size : index) * source->strides[axis];
    }
    return true;
}

static bool track_gather(Tracking *tracking) {
    const Node *node = tracking->node;
    Array source;
    Array indices;
    if (!small_array(node->inputs[0], &source) || !small_array(node->inputs[1], &indices)) {
        return false;
    }
    int axis = node->attributes.axis;
    int64_t block = array_span(&source, axis, source.rank);
    int64_t inner = array_span(&source, axis + node->input_count - 1, source.rank);
    int64_t picks = array_count(&indices);
    bool is_known = true;
    for (int i = 0; is_known && i < tracking->count; i++) {
        int64_t offset = i / inner / picks * block + i % inner;
        is_known = follow_indices(node, &source, i / inner % picks, &offset) &&
                   get_element(tracking->ir, node->inputs[0], offset, &tracking->elements[i]);
    }
    return is_known;
}

static bool track_reduce(Tracking *tracking) {
    Reduction kind = tracking->node->attributes.reduce.kind;
    Value x = tracking->node->inputs[0];
    Array source;
    if (kind == REDUCE_MEAN || kind > REDUCE_MAX || !x->contents || !small_array(x, &source) ||
        array_count(&source) == 0) {
        return false;
    }
    for (int i = 0; i < tracking->count; i++) {
        tracking->elements[i].numerator = NULL;
    }
    Array targets = array_broadcast(&tracking->output, &source);
    for (int i = 0; i < array_count(&source); i++) {
        Fraction *total = &tracking->elements[element_offset(&targets, i)];
        const Fraction operands[] = {*total, {x->contents[i], 1}};
        if (!total->numerator) {
            *total = operands[1];
        } else if (!fraction_apply(tracking->ir, reduction_op(kind), x->dtype, operands, total)) {
            return false;
        }
    }
    return true;
}

static bool load_operand(Tracking *tracking, int input, int index, Fraction *element) {
    Value x = tracking->node->inputs[input];
    Array array;
    if (!small_array(x, &array)) {
        return false;
    }
    Array spread = array_broadcast(&array, &tracking->output);
    return get_element(tracking->ir, x, element_offset(&spread, index), element);
}

static bool run_instruction(Tracking *tracking, int index, int step, Fraction *results) {
    const Instruction *code = tracking->node->attributes.program->code;
    const Instruction *instruction = &code[step];
    ScalarOp op = instruction->op;
    if (op == SCALAR_LOAD) {
        return load_operand(tracking, instruction->operands[0], index, &results[step]);
    }
    if (op == SCALAR_CONSTANT) {
        return fraction_from_scalar(tracking->ir, instruction->dtype, instruction->constant,
                                    &results[step]);
    }
    Fraction operands[SCALAR_MAX_ARITY] = {0};
    DType dtype = instruction->dtype;
    for (int i = 0; i < scalar_op_info(op)->arity; i++) {
        operands[i] = results[instruction->operands[i]];
        dtype = code[instruction->operands[i]].dtype;
    }
    if (op == SCALAR_CAST) {
        return fraction_cast(tracking->ir, dtype, instruction->dtype, operands[0], &results[step]);
    }
    return fraction_apply(tracking->ir, op, dtype, operands, &results[step]);
}

static bool track_map(Tracking *tracking) {
    int length = tracking->node->attributes.program->length;
    Fraction results[PROGRAM_MAX_LENGTH] = {0};
    for (int i = 0; i < tracking->count; i++) {
        for (int step = 0; step < length; step++) {
            if (!run_instruction(tracking, i, step, results)) {
                return false;
            }
        }
        tracking->elements[i] = results[length - 1];
    }
    return true;
}

static bool track(Tracking *tracking) {
    const Node *node = tracking->node;
    switch (node->primitive) {
    case PRIMITIVE_CONST:
        return !dtype_is_float(tracking->output.dtype) && track_source(tracking);
    case PRIMITIVE_DIMS:
    case PRIMITIVE_IOTA:
        return track_source(tracking);
    case PRIMITIVE_VIEW:
        return has_known_operands(node) && track_view(tracking);
    case PRIMITIVE_CONCAT:
        return has_known_operands(node) && track_concat(tracking);
    case PRIMITIVE_PAD:
        return has_known_operands(node) && track_pad(tracking);
    case PRIMITIVE_GATHER:
        return has_known_operands(node) && track_gather(tracking);
    case PRIMITIVE_REDUCE:
        return has_known_operands(node) && track_reduce(tracking);
    case PRIMITIVE_MAP:
        return has_known_operands(node) && track_map(tracking);
    default:
        return false;
    }
}

void ir_track_contents(Ir *ir, Node *node) {
    ValueInfo *output = node->outputs;
    Array array;
    if (node->output_count != 1 || output->contents || output->fractions ||
        output->dtype == TALLOW_STRING || !small_array(output, &array)) {
        return;
    }
    Tracking tracking = {.ir = ir, .node = node, .output = array, .count = array_count(&array)};
    // These are elements, which wrap as a kernel's do.
    bool has_wrapped = sym_table_swap_wrapped(ir->syms, false);
    bool is_known = track(&tracking);
    sym_table_swap_wrapped(ir->syms, has_wrapped);
    if (!is_known) {
        return;
    }
    if (dtype_is_float(output->dtype)) {
        output->fractions =
            arena_copy(ir->arena, tracking.elements, (size_t)tracking.count * sizeof(Fraction));
        return;
    }
    Sym *contents = NEW_ARRAY(ir->arena, Sym, tracking.count);
    for (int i = 0; i < tracking.count; i++) {
        contents[i] = tracking.elements[i].numerator;
    }
    output->contents = contents;
}
