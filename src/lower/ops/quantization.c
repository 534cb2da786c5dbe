#include "lower/ops/quantization.h"

#include <inttypes.h>

#include "ir/quantized.h"
#include "lower/ops/cast.h"

Quantization scalar_quantization(Lowering *l, int index) {
    return (Quantization){scalar_input(l, index), scalar_input(l, index + 1)};
}

void require_wide_float(Ir *ir, DType dtype, const char *name) {
    if (!dtype_is_float(dtype) || dtype_size(dtype) == 1) {
        ir_fail(ir, "%s is %s; expected a float of 16 bits or more", name, dtype_name(dtype));
    }
}

Value centered(Ir *ir, Value x, Value zero_point, DType dtype) {
    x = ir_cast(ir, x, dtype);
    if (!zero_point) {
        return x;
    }
    require_broadcast(ir, zero_point, &x->shape);
    return is_number(zero_point, 0) ? x : ir_sub(ir, x, ir_cast(ir, zero_point, dtype));
}

static void require_quantization(Ir *ir, Value x, Quantization quantization) {
    require_broadcast(ir, quantization.scale, &x->shape);
    if (quantization.zero_point) {
        require_broadcast(ir, quantization.zero_point, &x->shape);
    }
}

static bool is_small_integer(Value x) {
    return dtype_arithmetic(x->dtype) == ARITHMETIC_I32;
}

Value dequantized(Ir *ir, Value x, Quantization quantization) {
    require_quantization(ir, x, quantization);
    Value zero_point = quantization.zero_point;
    Value scale = ir_cast(ir, quantization.scale, TALLOW_FLOAT32);
    if (is_small_integer(x) && (!zero_point || is_small_integer(zero_point))) {
        return ir_dequantize(ir, x, zero_point, scale);
    }
    return ir_mul(ir, centered(ir, x, zero_point, TALLOW_FLOAT32), scale);
}

// Floats that are already divided by their scale, as integers of `dtype`.
static Value rounded_to(Ir *ir, Value scaled, Value zero_point, DType dtype) {
    Value y = ir_cast(ir, scaled, dtype_widened(scaled->dtype));
    y = ir_unary(ir, SCALAR_ROUND, y);
    if (zero_point) {
        y = ir_add(ir, y, ir_cast(ir, zero_point, y->dtype));
    }
    return ir_cast(ir, clamped_to_type(ir, y, dtype), dtype);
}

Value quantized(Ir *ir, Value x, Quantization quantization, DType dtype) {
    require_quantization(ir, x, quantization);
    Value zero_point = quantization.zero_point;
    if (is_byte_type(dtype) && (!zero_point || zero_point->dtype == dtype) &&
        x->dtype == TALLOW_FLOAT32 && quantization.scale->dtype == TALLOW_FLOAT32) {
        return ir_quantize(ir, x, zero_point, quantization.scale, dtype);
    }
    return rounded_to(ir, ir_div(ir, x, quantization.scale), zero_point, dtype);
}

Quantization dynamic_quantization(Ir *ir, Value x) {
    ValuePair quantizer = ir_dynamic_quantizer(ir, x);
    return (Quantization){quantizer.first, quantizer.second};
}

// ---- Blocks ----

Value split_blocks(Ir *ir, Value x, int axis, int64_t block_size) {
    if (block_size < 1) {
        return ir_fail(ir, "block_size is %" PRId64 "; expected 1 or more", block_size);
    }
    Sym size = ir_size(ir, x, axis);
    // A block that is larger than the axis must not make the axis that large.
    Sym width = ir_int(ir, min_i64(block_size, SYM_MAX_SIZE));
    Sym count = sym_ceil_div(size, width);
    width = sym_is(presume(ir, sym_less_equal(width, size)), 1) ? width : sym_min(width, size);
    Shape shape = {0};
    for (int i = 0; i < x->shape.rank; i++) {
        if (i == axis) {
            ir_append_size(ir, &shape, count);
        }
        ir_append_size(ir, &shape, i == axis ? width : x->shape.sizes[i]);
    }
    Sym missing = sym_sub(sym_mul(count, width), size);
    return ir_reshape(ir, pad_axis(ir, x, axis, ir_int(ir, 0), missing, 0), &shape);
}

Value join_blocks(Ir *ir, Value x, int axis, Sym size) {
    return ir_slice(ir, merge_axes(ir, x, axis, axis + 2), axis, ir_int(ir, 0), size,
                    ir_int(ir, 1));
}

static Value per_block(Ir *ir, Value parameter, Value blocks, int axis, const char *name) {
    if (!parameter || ir->stopped) {
        return parameter;
    }
    if (parameter->shape.rank != blocks->shape.rank - 1) {
        return ir_fail(ir, "%s has rank %d; quantizing by blocks needs %d", name,
                       parameter->shape.rank, blocks->shape.rank - 1);
    }
    ir_require_equal(
        ir, ir_size(ir, blocks, axis), ir_size(ir, parameter, axis),
        text_format(ir->arena, "the number of blocks and the size of %s differ", name));
    return ir_unsqueeze(ir, parameter, axis + 1);
}

Quantization for_blocks(Ir *ir, Quantization quantization, Value blocks, int axis) {
    Value scale = per_block(ir, quantization.scale, blocks, axis, "the scale");
    return (Quantization){scale,
                          per_block(ir, quantization.zero_point, blocks, axis, "the zero point")};
}

Value dequantized_blocks(Ir *ir, Value x, Quantization quantization, int axis, int64_t block_size) {
    Value blocks = split_blocks(ir, x, axis, block_size);
    Value y = dequantized(ir, blocks, for_blocks(ir, quantization, blocks, axis));
    return join_blocks(ir, y, axis, ir_size(ir, x, axis));
}
