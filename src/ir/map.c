// Elementwise nodes.
#include "ir/internal.h"
#include "ir/scalar_math.h"

const Program *ir_program(Ir *ir, const Instruction *code, int length) {
    size_t size = (size_t)length * sizeof *code;
    void **place = table_place(ir->arena, &ir->programs, code, size);
    if (!*place) {
        Program *program = NEW(ir->arena, Program);
        *program = (Program){length, arena_copy(ir->arena, code, size)};
        *place = program;
    }
    return *place;
}

static Shape common_shape(Ir *ir, const Value *inputs, int count) {
    Shape shape = {0};
    for (int i = 0; i < count; i++) {
        shape = ir_broadcast_shapes(ir, &shape, &inputs[i]->shape);
    }
    return shape;
}

static Value add_map(Ir *ir, const Program *program, const Value *inputs, int count,
                     const Shape *shape) {
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.program = program;
    NodeSpec spec = {PRIMITIVE_MAP, inputs, count, .attributes = &attributes};
    return ir_add_single(ir, spec, program->code[program->length - 1].dtype, shape);
}

Value ir_map(Ir *ir, const Program *program, const Value *inputs, int count) {
    if (ir_halts(ir, inputs, count)) {
        return ir->poison;
    }
    if (count > PROGRAM_MAX_INPUTS || program->length > PROGRAM_MAX_LENGTH) {
        return ir_unsupported(ir, "an elementwise formula this long is not supported");
    }
    Shape shape = common_shape(ir, inputs, count);
    Value operands[PROGRAM_MAX_INPUTS];
    bool are_constants = ir->settings.folds_constants;
    for (int i = 0; i < count; i++) {
        operands[i] = ir_adopt_sizes(ir, inputs[i], &shape);
        are_constants = are_constants && underlying_constant(operands[i]);
    }
    if (!are_constants) {
        return add_map(ir, program, operands, count, &shape);
    }
    // Each distinct element is computed once, and the result is repeated as the operands were.
    for (int i = 0; i < count; i++) {
        operands[i] = ir_without_repeats(ir, operands[i]);
    }
    Shape distinct = common_shape(ir, operands, count);
    return ir_expand(ir, add_map(ir, program, operands, count, &distinct), &shape);
}

// ---- Single operations ----

Value ir_apply(Ir *ir, ScalarOp op, DType dtype, const Value *operands, int count) {
    Instruction code[SCALAR_MAX_ARITY + 1] = {0};
    code[count].op = (uint8_t)op;
    code[count].dtype = (uint8_t)dtype;
    for (int i = 0; i < count; i++) {
        code[i].op = SCALAR_LOAD;
        code[i].dtype = (uint8_t)operands[i]->dtype;
        code[i].operands[0] = (uint8_t)i;
        code[count].operands[i] = (uint8_t)i;
    }
    return ir_map(ir, ir_program(ir, code, count + 1), operands, count);
}

static bool is_in_domain(DType dtype, ScalarDomain domain) {
    switch (domain) {
    case DOMAIN_NUMBER:
        return dtype != TALLOW_BOOL;
    case DOMAIN_FLOAT:
        return dtype_is_float(dtype);
    case DOMAIN_BITS:
        return !dtype_is_float(dtype);
    default:
        return true;
    }
}

static Value apply_checked(Ir *ir, ScalarOp op, const Value *operands, int count) {
    if (ir_halts(ir, operands, count) ||
        !ir_require_same_type(ir, operands[0], operands[count - 1])) {
        return ir->poison;
    }
    DType dtype = operands[0]->dtype;
    const ScalarOpInfo *info = scalar_op_info(op);
    if (dtype == TALLOW_STRING || !is_in_domain(dtype, info->domain)) {
        return ir_fail(ir, "%s is not defined for %s", info->name, dtype_name(dtype));
    }
    return ir_apply(ir, op, scalar_is_test(op) ? TALLOW_BOOL : dtype, operands, count);
}

Value ir_unary(Ir *ir, ScalarOp op, Value x) {
    return apply_checked(ir, op, &x, 1);
}

Value ir_binary(Ir *ir, ScalarOp op, Value a, Value b) {
    const Value operands[] = {a, b};
    return apply_checked(ir, op, operands, COUNT_OF(operands));
}

Value ir_select(Ir *ir, Value condition, Value if_true, Value if_false) {
    const Value operands[] = {condition, if_true, if_false};
    if (ir_halts(ir, operands, COUNT_OF(operands)) ||
        !ir_require_same_type(ir, if_true, if_false)) {
        return ir->poison;
    }
    if (condition->dtype != TALLOW_BOOL) {
        return ir_fail(ir, "a condition must be bool, not %s", dtype_name(condition->dtype));
    }
    return ir_apply(ir, SCALAR_SELECT, if_true->dtype, operands, COUNT_OF(operands));
}

Value ir_cast(Ir *ir, Value x, DType dtype) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    if ((x->dtype == TALLOW_STRING) != (dtype == TALLOW_STRING)) {
        return ir_fail(ir, "%s cannot stand for %s here", dtype_name(x->dtype), dtype_name(dtype));
    }
    return x->dtype == dtype ? x : ir_apply(ir, SCALAR_CAST, dtype, &x, 1);
}

Value ir_widen(Ir *ir, Value x) {
    if (!x || x->dtype == dtype_widened(x->dtype)) {
        return x;
    }
    // Casting what lies under a transpose or a broadcast costs no more, and keeps the view free.
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    if (sym_estimate(shape_count(ir->syms, &source->shape)) >
        sym_estimate(shape_count(ir->syms, &x->shape))) {
        return ir_cast(ir, x, dtype_widened(x->dtype));
    }
    return ir_view(ir, ir_cast(ir, source, dtype_widened(x->dtype)), &layout);
}

Value ir_add_widened(Ir *ir, NodeSpec spec, const Shape *shape) {
    DType dtype = spec.inputs[0]->dtype;
    Value inputs[EPILOGUE_END];
    for (int i = 0; i < spec.input_count; i++) {
        inputs[i] = ir_widen(ir, spec.inputs[i]);
    }
    spec.inputs = inputs;
    return ir_cast(ir, ir_add_single(ir, spec, dtype_widened(dtype), shape), dtype);
}

Value ir_add(Ir *ir, Value a, Value b) {
    return ir_binary(ir, SCALAR_ADD, a, b);
}

Value ir_sub(Ir *ir, Value a, Value b) {
    return ir_binary(ir, SCALAR_SUB, a, b);
}

Value ir_mul(Ir *ir, Value a, Value b) {
    return ir_binary(ir, SCALAR_MUL, a, b);
}

Value ir_div(Ir *ir, Value a, Value b) {
    return ir_binary(ir, SCALAR_DIV, a, b);
}

Value ir_min(Ir *ir, Value a, Value b) {
    return ir_binary(ir, SCALAR_MIN, a, b);
}

Value ir_max(Ir *ir, Value a, Value b) {
    return ir_binary(ir, SCALAR_MAX, a, b);
}

Value ir_not(Ir *ir, Value x) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    Value all_ones = ir_scalar_int(ir, x->dtype, x->dtype == TALLOW_BOOL ? 1 : -1);
    return ir_binary(ir, SCALAR_XOR, x, all_ones);
}
