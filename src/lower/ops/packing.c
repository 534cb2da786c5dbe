// Pack, Unpack and DequantizePacked.
#include "lower/ops/packing.h"

#include <inttypes.h>
#include <limits.h>

#include "host/gguf.h"
#include "ir/layout.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"
#include "lower/ops/quantization.h"

// Of a code of up to 63 bits, in a radix of at least two.
enum { MAX_DIGITS = 63 };

// 1, radix, radix squared and so on.
static Value place_values(Ir *ir, int64_t radix, int64_t count) {
    int64_t places[MAX_DIGITS] = {1};
    for (int i = 1; i < count; i++) {
        places[i] = places[i - 1] * radix;
    }
    return ir_constant(ir, TALLOW_INT64, 1, &count, places);
}

// Replaces each int64 along the last axis by its `count` digits.
static Value to_digits(Ir *ir, Value x, int64_t radix, int64_t count) {
    if (count == 1) {
        return x;
    }
    int last = x->shape.rank - 1;
    Value quotients = ir_div(ir, ir_unsqueeze(ir, x, -1), place_values(ir, radix, count));
    Value digits = ir_binary(ir, SCALAR_MOD, quotients, ir_scalar_int(ir, TALLOW_INT64, radix));
    return merge_axes(ir, digits, last, last + 2);
}

// The reverse of to_digits(), giving `size` numbers.
static Value from_digits(Ir *ir, Value x, int64_t radix, int64_t count, Sym size) {
    if (ir->stopped) {
        return ir->poison;
    }
    Shape shape = x->shape;
    shape.sizes[shape.rank - 1] = size;
    ir_append_size(ir, &shape, ir_int(ir, count));
    Value digits = ir_reshape(ir, resized_axis(ir, x, -1, sym_mul_int(size, count)), &shape);
    Value terms = ir_mul(ir, digits, place_values(ir, radix, count));
    return ir_squeeze(ir, ir_reduce(ir, terms, REDUCE_SUM, 1U << (shape.rank - 1)), -1);
}

// Reads the bits of numbers `from` bits wide as `size` numbers `to` bits wide.
static Value regrouped(Ir *ir, Value x, int from, int to, Sym size) {
    int common = from;
    while (from % common != 0 || to % common != 0) {
        common--;
    }
    int64_t radix = (int64_t)1 << common;
    return from_digits(ir, to_digits(ir, x, radix, from / common), radix, to / common, size);
}

// A group of codes is one number in their radix, which takes `width` bits.
typedef struct Packing {
    int64_t radix;
    int64_t group_size;
    int width;
} Packing;

static bool read_packing(Lowering *l, Packing *packing) {
    Ir *ir = l->ir;
    int64_t bits = int_attribute(l, "bits");
    *packing = (Packing){int_attribute(l, "radix"), int_attribute(l, "group_size"), 0};
    if (find_attribute(l, "bits")) {
        if (find_attribute(l, "radix") || find_attribute(l, "group_size")) {
            ir_fail(ir, "bits excludes radix and group_size");
        } else if (bits < 1 || bits > CHAR_BIT) {
            ir_fail(ir, "bits is %" PRId64 "; expected 1 to 8", bits);
        } else {
            *packing = (Packing){(int64_t)1 << bits, 1, 0};
        }
    } else if (packing->radix < 2 || packing->radix > UINT8_MAX + 1 || packing->group_size < 1) {
        ir_fail(ir, "expected bits, or else a radix from 2 to 256 and a positive group_size");
    }
    int64_t limit = 1;
    for (int64_t i = 0; i < packing->group_size && !ir->stopped; i++) {
        if (__builtin_mul_overflow(limit, packing->radix, &limit)) {
            ir_fail(ir, "radix to the power of group_size does not fit in int64");
        }
    }
    while (!ir->stopped && (limit - 1) >> packing->width != 0) {
        packing->width++;
    }
    return expect_rank(l, 0, 1, MAX_RANK);
}

static Sym group_count(Ir *ir, const Packing *packing, Sym codes) {
    return sym_ceil_div(codes, ir_int(ir, packing->group_size));
}

static Sym word_count(Ir *ir, const Packing *packing, Sym codes, DType word) {
    Sym bits = sym_mul_int(group_count(ir, packing, codes), packing->width);
    return sym_ceil_div(bits, ir_int(ir, dtype_bits(word)));
}

static void lower_pack(Lowering *l) {
    Ir *ir = l->ir;
    DType word = dtype_attribute(l, "output_type", TALLOW_UINT8);
    if (word != TALLOW_UINT8 && word != TALLOW_UINT32) {
        ir_fail(ir, "output_type is %s; expected u8 or u32", dtype_name(word));
    }
    Packing packing;
    if (!read_packing(l, &packing)) {
        return;
    }
    int axis = axis_attribute(l, input(l, 0)->shape.rank);
    Sym count = ir_size(ir, input(l, 0), axis);
    Value codes = ir_cast(ir, ir_move_axis(ir, input(l, 0), axis, -1), TALLOW_INT64);
    Value groups =
        from_digits(ir, codes, packing.radix, packing.group_size, group_count(ir, &packing, count));
    Value words = regrouped(ir, groups, packing.width, dtype_bits(word),
                            word_count(ir, &packing, count, word));
    output(l, 0, ir_move_axis(ir, ir_cast(ir, words, word), -1, axis));
}

static void lower_unpack(Lowering *l) {
    Ir *ir = l->ir;
    Packing packing;
    if (!read_packing(l, &packing)) {
        return;
    }
    Value x = input(l, 0);
    int axis = axis_attribute(l, x->shape.rank);
    Sym count = integer_of(l, scalar_input(l, 1));
    ir_require_size(ir, count, "count is negative or too large");
    ir_require_equal(ir, ir_size(ir, x, axis), word_count(ir, &packing, count, x->dtype),
                     "the number of words and the number that count needs differ");
    Value words = ir_cast(ir, ir_move_axis(ir, x, axis, -1), TALLOW_INT64);
    Value groups =
        regrouped(ir, words, dtype_bits(x->dtype), packing.width, group_count(ir, &packing, count));
    Value codes =
        resized_axis(ir, to_digits(ir, groups, packing.radix, packing.group_size), -1, count);
    output(l, 0, ir_move_axis(ir, ir_cast(ir, codes, TALLOW_UINT8), -1, axis));
}

Value codes_of_bytes(Ir *ir, Value x, int bits) {
    Value bytes = ir_cast(ir, ir_unsqueeze(ir, x, -1), TALLOW_INT32);
    if (bits == CHAR_BIT) {
        return bytes;
    }
    Value places = ir_cast(ir, ir_iota(ir, ir_int(ir, CHAR_BIT / bits)), TALLOW_INT32);
    Value shifted = ir_binary(ir, SCALAR_SHIFT_RIGHT, bytes, times(ir, places, bits));
    return ir_binary(ir, SCALAR_AND, shifted, ir_scalar_int(ir, TALLOW_INT32, (1 << bits) - 1));
}

static void lower_dequantize_packed(Lowering *l) {
    Ir *ir = l->ir;
    const GgufFormat *format = gguf_find_format(string_attribute(l, "format"));
    if (!format) {
        ir_unsupported(ir, "format \"%s\" is not supported", string_attribute(l, "format"));
        return;
    }
    DType dtype = dtype_attribute(l, "output_dtype", TALLOW_FLOAT32);
    Shape shape = shape_of_sizes(l, integers_attribute(l, "shape"));
    require_wide_float(ir, dtype, "output_dtype");
    if (shape.rank == 0) {
        ir_fail(ir, "shape is empty; expected at least one size");
    }
    if (!expect_rank(l, 0, 1, 1)) {
        return;
    }
    Sym elements = ir_int(ir, format->element_count);
    ir_require_multiple(ir, shape.sizes[shape.rank - 1], elements,
                        "the last size is not a multiple of the elements in a block");
    Sym count = shape_count(ir->syms, &shape);
    ir_require_equal(ir, ir_size(ir, input(l, 0), 0),
                     sym_mul_int(sym_div(count, elements), format->byte_count),
                     "the number of bytes and the number that shape needs differ");
    HostOperation operation = {"dequantize", host_dequantize_gguf, format};
    Value y = host_value(ir, operation, l->inputs, 1, TALLOW_FLOAT32, SHAPE(count));
    output(l, 0, ir_cast(ir, ir_reshape(ir, y, &shape), dtype));
}

const Operator PACKING_OPERATORS[] = {
    {"DequantizePacked", lower_dequantize_packed, 0},
    {"Pack", lower_pack, 0},
    {"Unpack", lower_unpack, 0},
    {0},
};
