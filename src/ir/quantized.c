#include "ir/quantized.h"

#include "ir/internal.h"
#include "ir/quantized_math.h"

static bool is_map_of(Value x, const Program *program) {
    return x->node && x->node->primitive == PRIMITIVE_MAP && x->node->attributes.program == program;
}

// ---- Signs ----

// Changes the top bit of each byte, and the type from the other one to `dtype`.
static const Program *flip_program(Ir *ir, DType dtype) {
    uint8_t from = dtype == TALLOW_UINT8 ? TALLOW_INT8 : TALLOW_UINT8;
    Instruction code[] = {
        {SCALAR_LOAD, from, {0}, {0}},
        {SCALAR_CONSTANT, from, {0}, {0}},
        {SCALAR_XOR, from, {0, 1}, {0}},
        {SCALAR_CAST, (uint8_t)dtype, {2}, {0}},
    };
    code[1].constant.i32 = from == TALLOW_INT8 ? INT8_MIN : BYTE_MIDDLE;
    return ir_program(ir, code, COUNT_OF(code));
}

// The twin of an 8-bit x, if x was made by flipping it; else NULL.
static Value existing_twin(Ir *ir, Value x) {
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    return is_map_of(source, flip_program(ir, x->dtype))
               ? ir_view(ir, source->node->inputs[0], &layout)
               : NULL;
}

Value ir_as_bytes(Ir *ir, Value x, DType dtype) {
    if (HALTS(ir, x)) {
        return ir->poison;
    }
    if (x->dtype == dtype) {
        return x;
    }
    Value twin = existing_twin(ir, x);
    return twin ? twin : ir_map(ir, flip_program(ir, dtype), &x, 1);
}

// ---- Elementwise ----

static Value zero_or_default(Ir *ir, Value zero, DType dtype) {
    return zero ? zero : ir_scalar_int(ir, dtype, 0);
}

Value ir_quantize(Ir *ir, Value x, Value zero, Value scale, DType dtype) {
    const Value operands[] = {x, ir_as_bytes(ir, zero_or_default(ir, zero, dtype), TALLOW_UINT8),
                              scale};
    return ir_as_bytes(
        ir, ir_apply(ir, SCALAR_QUANTIZE, TALLOW_UINT8, operands, COUNT_OF(operands)), dtype);
}

Value ir_dequantize(Ir *ir, Value x, Value zero, Value scale) {
    if (HALTS(ir, x, zero, scale)) {
        return ir->poison;
    }
    Value operands[] = {x, zero_or_default(ir, zero, x->dtype), scale};
    bool are_signed = x->dtype == TALLOW_INT8 && operands[1]->dtype == TALLOW_INT8;
    Value twin = are_signed ? existing_twin(ir, x) : NULL;
    if (twin) {
        operands[0] = twin;
        operands[1] = ir_as_bytes(ir, operands[1], TALLOW_UINT8);
    }
    return ir_apply(ir, SCALAR_DEQUANTIZE, TALLOW_FLOAT32, operands, COUNT_OF(operands));
}

// ---- Dynamic quantization ----

// Of the least and the greatest element: the scale, or with more steps the zero.
static const Program *dynamic_program(Ir *ir, bool gives_zero) {
    enum {
        LEAST,
        GREATEST,
        ZERO,
        ONE,
        STEPS,
        LOW,
        HIGH,
        RANGE,
        IS_EMPTY,
        STEP,
        SCALE,
        DEPTH,
        BASE
    };
    const uint8_t real = TALLOW_FLOAT32;
    Instruction code[] = {
        [LEAST] = {SCALAR_LOAD, real, {0}, {0}},
        [GREATEST] = {SCALAR_LOAD, real, {1}, {0}},
        [ZERO] = {SCALAR_CONSTANT, real, {0}, {0}},
        [ONE] = {SCALAR_CONSTANT, real, {0}, {0}},
        [STEPS] = {SCALAR_CONSTANT, real, {0}, {0}},
        [LOW] = {SCALAR_MIN, real, {LEAST, ZERO}, {0}},
        [HIGH] = {SCALAR_MAX, real, {GREATEST, ZERO}, {0}},
        [RANGE] = {SCALAR_SUB, real, {HIGH, LOW}, {0}},
        [IS_EMPTY] = {SCALAR_EQUAL, TALLOW_BOOL, {RANGE, ZERO}, {0}},
        [STEP] = {SCALAR_DIV, real, {RANGE, STEPS}, {0}},
        [SCALE] = {SCALAR_SELECT, real, {IS_EMPTY, ONE, STEP}, {0}},
        [DEPTH] = {SCALAR_NEG, real, {LOW}, {0}},
        [BASE] = {SCALAR_CONSTANT, TALLOW_UINT8, {0}, {0}},
        {SCALAR_QUANTIZE, TALLOW_UINT8, {DEPTH, BASE, SCALE}, {0}},
    };
    code[ONE].constant.f32 = 1;
    code[STEPS].constant.f32 = UINT8_MAX;
    return ir_program(ir, code, gives_zero ? COUNT_OF(code) : SCALE + 1);
}

static Value extreme(Ir *ir, Value x, Reduction kind) {
    AxisSet all = ((AxisSet)1 << x->shape.rank) - 1;
    return ir_reshape(ir, ir_reduce(ir, x, kind, all), &(Shape){0});
}

ValuePair ir_dynamic_quantizer(Ir *ir, Value x) {
    const Value ends[] = {extreme(ir, x, REDUCE_MIN), extreme(ir, x, REDUCE_MAX)};
    Value scale = ir_map(ir, dynamic_program(ir, false), ends, COUNT_OF(ends));
    return (ValuePair){scale, ir_map(ir, dynamic_program(ir, true), ends, COUNT_OF(ends))};
}

// Only ir_dynamic_quantizer() makes these programs, so their operands are the ends of one value.
Value ir_dynamic_source(Ir *ir, Value scale, Value zero) {
    if (!is_map_of(scale, dynamic_program(ir, false)) ||
        !is_map_of(zero, dynamic_program(ir, true)) ||
        scale->node->inputs[0] != zero->node->inputs[0]) {
        return NULL;
    }
    Layout layout;
    const Node *least = view_source(ir->syms, scale->node->inputs[0], &layout)->node;
    return least->primitive == PRIMITIVE_REDUCE ? least->inputs[0] : NULL;
}

// ---- Products ----

static bool is_zero(Value x) {
    double number = 0;
    return !x || (ir_constant_scalar(x, &number) && number == 0);
}

static Value column_term(Ir *ir, Value x, Sym columns) {
    if (is_zero(x)) {
        return NULL;
    }
    Value vector = ir_reshape(ir, x, &(Shape){1, {shape_count(ir->syms, &x->shape)}});
    ir_require_broadcast(ir, &vector->shape, &(Shape){1, {columns}});
    return ir_expand(ir, ir_cast(ir, vector, TALLOW_INT32), &(Shape){1, {columns}});
}

void ir_integer_inputs(Ir *ir, Value *inputs, const IntegerTerms *terms, Sym columns) {
    Value a_zero = terms->a_zero ? ir_cast(ir, terms->a_zero, TALLOW_INT32) : NULL;
    if (inputs[0]->dtype == TALLOW_INT8) {
        inputs[0] = ir_as_bytes(ir, inputs[0], TALLOW_UINT8);
        a_zero = ir_add(ir, zero_or_default(ir, a_zero, TALLOW_INT32),
                        ir_scalar_int(ir, TALLOW_INT32, BYTE_MIDDLE));
    }
    inputs[INTEGER_A_ZERO] = is_zero(a_zero) ? NULL : a_zero;
    inputs[INTEGER_B_ZERO] = column_term(ir, terms->b_zero, columns);
    inputs[INTEGER_OFFSET] = column_term(ir, terms->offset, columns);
}

Value ir_add_integer_product(Ir *ir, NodeSpec spec, const Shape *shape, const IntegerTerms *terms) {
    Value inputs[INTEGER_END] = {spec.inputs[0], spec.inputs[1]};
    if (HALTS(ir, inputs[0], inputs[1], terms->a_zero, terms->b_zero, terms->offset)) {
        return ir->poison;
    }
    if (!is_byte_type(inputs[0]->dtype) || !is_byte_type(inputs[1]->dtype)) {
        return ir_fail(ir, "an integer product takes i8 or u8, not %s and %s",
                       dtype_name(inputs[0]->dtype), dtype_name(inputs[1]->dtype));
    }
    ir_integer_inputs(ir, inputs, terms, shape->sizes[shape->rank - 1]);
    spec.primitive =
        spec.primitive == PRIMITIVE_CONV ? PRIMITIVE_INTEGER_CONV : PRIMITIVE_INTEGER_MATMUL;
    spec.inputs = inputs;
    spec.input_count = INTEGER_END;
    return ir_add_single(ir, spec, TALLOW_INT32, shape);
}

// Attributes are compared as bytes, so padding must not be copied.
void ir_narrow_inputs(Value *inputs, Blocks *blocks, const NarrowWeights *weights) {
    inputs[1] = weights->codes;
    inputs[NARROW_SCALES] = weights->scales;
    inputs[NARROW_ZEROS] = weights->zeros;
    blocks->size = weights->blocks.size;
    blocks->zero = weights->blocks.zero;
    blocks->is_paired = weights->blocks.is_paired;
    blocks->rounds_input = weights->blocks.rounds_input;
}

Value ir_narrow_matmul(Ir *ir, Value a, const NarrowWeights *weights, Value bias) {
    if (HALTS(ir, a, weights->codes, weights->scales, weights->zeros, bias)) {
        return ir->poison;
    }
    Shape shape = a->shape;
    Sym columns = ir_size(ir, weights->codes, 0);
    shape.sizes[shape.rank - 1] = columns;
    ir_require_shape(ir, bias, &(Shape){1, {columns}}, "the bias");
    Attributes attributes;
    attributes_clear(&attributes);
    Value inputs[NARROW_END] = {a, [EPILOGUE_BIAS] = bias};
    ir_narrow_inputs(inputs, &attributes.product.blocks, weights);
    NodeSpec spec = {PRIMITIVE_NARROW_MATMUL, inputs, NARROW_END, .attributes = &attributes};
    return ir_add_single(ir, spec, TALLOW_FLOAT32, &shape);
}
