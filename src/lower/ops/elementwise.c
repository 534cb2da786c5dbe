// Arithmetic, comparisons and logic.
#include <math.h>

#include "lower/ops/families.h"
#include "lower/ops/strings.h"

static void lower_identity(Lowering *l) {
    output(l, 0, input(l, 0));
}

static void lower_unary(Lowering *l) {
    output(l, 0, ir_unary(l->ir, (ScalarOp)l->variant, input(l, 0)));
}

// Erf first took integers too.
static void lower_erf(Lowering *l) {
    Value x = input(l, 0);
    x = dtype_is_float(x->dtype) ? x : ir_cast(l->ir, x, TALLOW_FLOAT64);
    narrow_output(l, 0, ir_unary(l->ir, SCALAR_ERF, x));
}

static void lower_not(Lowering *l) {
    output(l, 0, ir_not(l->ir, input(l, 0)));
}

static void lower_reciprocal(Lowering *l) {
    Value x = input(l, 0);
    output(l, 0, ir_div(l->ir, ir_scalar_like(l->ir, x, 1), x));
}

static void lower_is_inf(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0); // some narrow types have no infinity to compare with
    Value none = filled(ir, TALLOW_BOOL, &x->shape, 0);
    Value high = int_attribute(l, "detect_positive") ? is_equal_to(ir, x, INFINITY) : none;
    Value low = int_attribute(l, "detect_negative") ? is_equal_to(ir, x, -INFINITY) : none;
    output(l, 0, ir_binary(ir, SCALAR_OR, high, low));
}

// Before opset 7, an attribute could line the second operand up with any axis of the first.
static Value second_operand(Lowering *l) {
    Value b = input(l, 1);
    if (!int_attribute(l, "broadcast") || !find_attribute(l, "axis")) {
        return b;
    }
    int rank = input(l, 0)->shape.rank;
    return append_axes(l->ir, b, rank - axis_attribute(l, rank));
}

static void lower_binary(Lowering *l) {
    output(l, 0, ir_binary(l->ir, (ScalarOp)l->variant, input(l, 0), second_operand(l)));
}

static void lower_swapped_binary(Lowering *l) {
    output(l, 0, ir_binary(l->ir, (ScalarOp)l->variant, second_operand(l), input(l, 0)));
}

static void lower_mod(Lowering *l) {
    ScalarOp op = flag_attribute(l, "fmod") ? SCALAR_FMOD : SCALAR_MOD;
    output(l, 0, ir_binary(l->ir, op, input(l, 0), input(l, 1)));
}

static void lower_equal(Lowering *l) {
    if (input(l, 0)->dtype == TALLOW_STRING) {
        output(l, 0, strings_equal(l->ir, input(l, 0), input(l, 1)));
    } else {
        lower_binary(l);
    }
}

static void lower_bit_shift(Lowering *l) {
    bool right = choice_attribute(l, "direction", CHOICES("LEFT", "RIGHT"));
    ScalarOp op = right ? SCALAR_SHIFT_RIGHT : SCALAR_SHIFT_LEFT;
    output(l, 0, ir_binary(l->ir, op, input(l, 0), input(l, 1)));
}

// A type that holds both the base and the exponent.
static DType power_type(DType base, DType exponent) {
    if (base == exponent) {
        return base;
    }
    if (dtype_is_integer(base) && dtype_is_integer(exponent)) {
        return TALLOW_INT64;
    }
    bool both_fit =
        dtype_widened(base) == TALLOW_FLOAT32 && dtype_widened(exponent) == TALLOW_FLOAT32;
    return both_fit ? TALLOW_FLOAT32 : TALLOW_FLOAT64;
}

static void lower_pow(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Value y = second_operand(l);
    double exponent = 0;
    if (ir_constant_scalar(y, &exponent) && (exponent == 1 || exponent == 2 || exponent == 3)) {
        Shape shape = ir_broadcast_shapes(ir, &x->shape, &y->shape);
        narrow_output(l, 0, ir_expand(ir, raised(ir, wide_input(l, 0), exponent), &shape));
        return;
    }
    DType dtype = power_type(x->dtype, y->dtype);
    narrow_output(l, 0, ir_binary(ir, SCALAR_POW, ir_cast(ir, x, dtype), ir_cast(ir, y, dtype)));
}

static Value fold_inputs(Lowering *l, ScalarOp op) {
    Value result = wide_input(l, 0);
    for (int i = 1; i < l->input_count; i++) {
        result = ir_binary(l->ir, op, result, wide_input(l, i));
    }
    return result;
}

static void lower_variadic(Lowering *l) {
    narrow_output(l, 0, fold_inputs(l, (ScalarOp)l->variant));
}

static void lower_mean(Lowering *l) {
    Value sum = fold_inputs(l, SCALAR_ADD);
    narrow_output(l, 0, ir_div(l->ir, sum, ir_scalar_like(l->ir, sum, l->input_count)));
}

static void lower_where(Lowering *l) {
    output(l, 0, ir_select(l->ir, input(l, 0), input(l, 1), input(l, 2)));
}

const Operator ELEMENTWISE_OPERATORS[] = {
    {"Abs", lower_unary, SCALAR_ABS},
    {"Acos", lower_unary, SCALAR_ACOS},
    {"Acosh", lower_unary, SCALAR_ACOSH},
    {"Add", lower_binary, SCALAR_ADD},
    {"And", lower_binary, SCALAR_AND},
    {"Asin", lower_unary, SCALAR_ASIN},
    {"Asinh", lower_unary, SCALAR_ASINH},
    {"Atan", lower_unary, SCALAR_ATAN},
    {"Atanh", lower_unary, SCALAR_ATANH},
    {"BitShift", lower_bit_shift, 0},
    {"BitwiseAnd", lower_binary, SCALAR_AND},
    {"BitwiseNot", lower_not, 0},
    {"BitwiseOr", lower_binary, SCALAR_OR},
    {"BitwiseXor", lower_binary, SCALAR_XOR},
    {"Ceil", lower_unary, SCALAR_CEIL},
    {"Cos", lower_unary, SCALAR_COS},
    {"Cosh", lower_unary, SCALAR_COSH},
    {"Div", lower_binary, SCALAR_DIV},
    {"Equal", lower_equal, SCALAR_EQUAL},
    {"Erf", lower_erf, 0},
    {"Exp", lower_unary, SCALAR_EXP},
    {"Expm1", lower_unary, SCALAR_EXPM1},
    {"Floor", lower_unary, SCALAR_FLOOR},
    {"Greater", lower_swapped_binary, SCALAR_LESS},
    {"GreaterOrEqual", lower_swapped_binary, SCALAR_LESS_EQUAL},
    {"HardSwish", lower_unary, SCALAR_HARD_SWISH},
    {"Identity", lower_identity, 0},
    {"IsInf", lower_is_inf, 0},
    {"IsNaN", lower_unary, SCALAR_IS_NAN},
    {"Less", lower_binary, SCALAR_LESS},
    {"LessOrEqual", lower_binary, SCALAR_LESS_EQUAL},
    {"Log", lower_unary, SCALAR_LOG},
    {"Log1p", lower_unary, SCALAR_LOG1P},
    {"Max", lower_variadic, SCALAR_MAX},
    {"Mean", lower_mean, 0},
    {"Min", lower_variadic, SCALAR_MIN},
    {"Mod", lower_mod, 0},
    {"Mul", lower_binary, SCALAR_MUL},
    {"Neg", lower_unary, SCALAR_NEG},
    {"Not", lower_not, 0},
    {"Or", lower_binary, SCALAR_OR},
    {"Pow", lower_pow, 0},
    {"Reciprocal", lower_reciprocal, 0},
    {"Round", lower_unary, SCALAR_ROUND},
    {"Sigmoid", lower_unary, SCALAR_SIGMOID},
    {"Sign", lower_unary, SCALAR_SIGN},
    {"Sin", lower_unary, SCALAR_SIN},
    {"Sinh", lower_unary, SCALAR_SINH},
    {"Softplus", lower_unary, SCALAR_SOFTPLUS},
    {"Sqrt", lower_unary, SCALAR_SQRT},
    {"Sub", lower_binary, SCALAR_SUB},
    {"Sum", lower_variadic, SCALAR_ADD},
    {"Tan", lower_unary, SCALAR_TAN},
    {"Tanh", lower_unary, SCALAR_TANH},
    {"Where", lower_where, 0},
    {"Xor", lower_binary, SCALAR_XOR},
    {0},
};
