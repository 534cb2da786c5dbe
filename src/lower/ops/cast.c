// Cast, CastLike and BitCast.
#include "lower/ops/cast.h"

#include <limits.h>
#include <math.h>

#include "host/bit_cast.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"
#include "lower/ops/strings.h"

enum { ROUND_UP, ROUND_DOWN, ROUND_NEAREST };

Value clamped_to_type(Ir *ir, Value x, DType dtype) {
    return at_most(ir, at_least(ir, x, dtype_least_finite(dtype)), dtype_greatest_finite(dtype));
}

// As a float that holds every number that a float8 type could tell from its neighbours.
static Value as_wide_float(Ir *ir, Value x) {
    bool fits_float32 = x->dtype == TALLOW_FLOAT32 || dtype_size(x->dtype) < sizeof(float);
    return ir_cast(ir, x, fits_float32 ? TALLOW_FLOAT32 : TALLOW_FLOAT64);
}

Value cast_number(Ir *ir, Value x, DType dtype, bool saturates) {
    if (saturates && dtype_is_float(dtype) && dtype_bits(dtype) == CHAR_BIT) {
        x = clamped_to_type(ir, as_wide_float(ir, x), dtype);
    }
    return ir_cast(ir, x, dtype);
}

bool saturate_attribute(Lowering *l) {
    return !find_attribute(l, "saturate") || flag_attribute(l, "saturate");
}

// The type itself rounds to the nearest power of two; the other modes correct that by a step. The
// standard leaves negative numbers open, and its reference takes their magnitude.
static Value cast_to_power_of_two(Lowering *l, Value x) {
    Ir *ir = l->ir;
    const DType dtype = TALLOW_FLOAT8_E8M0FNU;
    int mode = choice_attribute(l, "round_mode", CHOICES("up", "down", "nearest"));
    Value magnitude = ir_unary(ir, SCALAR_ABS, as_wide_float(ir, x));
    Value within = clamped_to_type(ir, magnitude, dtype);
    Value power = ir_cast(ir, ir_cast(ir, within, dtype), within->dtype);
    if (mode == ROUND_UP) {
        power = ir_select(ir, is_less(ir, power, within), times(ir, power, 2), power);
    } else if (mode == ROUND_DOWN) {
        Value half = ir_div(ir, power, ir_scalar_like(ir, power, 2));
        power = ir_select(ir, is_less(ir, within, power), half, power);
    }
    if (!saturate_attribute(l)) {
        Value fits = ir_binary(ir, SCALAR_EQUAL, magnitude, within);
        power = ir_select(ir, fits, power, ir_scalar_like(ir, power, NAN));
    }
    return ir_cast(ir, power, dtype);
}

// The standard leaves a float out of range undefined, but its tests expect the zero that ml_dtypes
// gives for integers narrower than a byte.
static Value zero_if_out_of_range(Ir *ir, Value x, DType dtype) {
    x = as_wide_float(ir, x);
    Value below = ir_scalar_like(ir, x, dtype_least_finite(dtype) - 1);
    Value above = ir_scalar_like(ir, x, dtype_greatest_finite(dtype) + 1);
    Value fits = ir_binary(ir, SCALAR_AND, is_less(ir, below, x), is_less(ir, x, above));
    return ir_select(ir, fits, x, ir_scalar_like(ir, x, 0));
}

static Value cast_input(Lowering *l, DType dtype) {
    if (dtype == TALLOW_STRING) {
        return format_numbers(l->ir, input(l, 0));
    }
    Value x = parse_numbers(l->ir, input(l, 0), dtype);
    if (dtype == TALLOW_FLOAT8_E8M0FNU) {
        return cast_to_power_of_two(l, x);
    }
    if (dtype_is_float(x->dtype) && dtype_is_integer(dtype) && dtype_bits(dtype) < CHAR_BIT) {
        x = zero_if_out_of_range(l->ir, x, dtype);
    }
    return cast_number(l->ir, x, dtype, saturate_attribute(l));
}

static void lower_cast(Lowering *l) {
    output(l, 0, cast_input(l, dtype_attribute(l, "to", input(l, 0)->dtype)));
}

static void lower_cast_like(Lowering *l) {
    output(l, 0, cast_input(l, input(l, 1)->dtype));
}

static void lower_bit_cast(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    DType dtype = dtype_attribute(l, "to", x->dtype);
    if (dtype_bits(dtype) != dtype_bits(x->dtype) || dtype == TALLOW_STRING) {
        ir_fail(ir, "the bits of %s cannot be read as %s: %s", dtype_name(x->dtype),
                dtype_name(dtype),
                dtype == TALLOW_STRING ? "that is not a number" : "their widths differ");
        return;
    }
    // Integers wrap, which keeps their bits.
    if (dtype == x->dtype || (dtype_is_integer(dtype) && dtype_is_integer(x->dtype))) {
        output(l, 0, ir_cast(ir, x, dtype));
        return;
    }
    HostOperation operation = {"bit cast", host_cast_bits, NULL};
    output(l, 0, host_value(ir, operation, &x, 1, dtype, &x->shape));
}

const Operator CAST_OPERATORS[] = {
    {"BitCast", lower_bit_cast, 0},
    {"Cast", lower_cast, 0},
    {"CastLike", lower_cast_like, 0},
    {0},
};
