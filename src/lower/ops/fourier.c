// A length is split into small factors, by Cooley and Tukey's method. One that has a large prime
// factor, or is not known, becomes a convolution of a length that does split, by Bluestein's.
#include "lower/ops/fourier.h"

#include <math.h>

// The basis of a factor up to this is small enough to be folded into a constant.
enum { MAX_RADIX = 64 };

// A convolution's length is this power of a number, which keeps that below MAX_RADIX for signals
// of millions of elements.
enum { CONVOLUTION_FACTORS = 4 };

// The factors of a length, in no order.
typedef LIST(Sym) Factors;

static Value part(Ir *ir, Value x, int index) {
    return ir_pick(ir, x, -1, ir_int(ir, index));
}

static Value complex_of(Ir *ir, Value real, Value imaginary) {
    return stacked(ir, (Value[]){real, imaginary}, COMPLEX_PARTS, -1);
}

static bool is_real(Ir *ir, Value x) {
    return sym_is(ir_size(ir, x, -1), 1);
}

static Value conjugate(Ir *ir, Value x) {
    Value signs = complex_of(ir, ir_scalar_like(ir, x, 1), ir_scalar_like(ir, x, -1));
    return is_real(ir, x) ? x : ir_mul(ir, x, signs);
}

// `b` is complex.
static Value product(Ir *ir, Value a, Value b) {
    if (is_real(ir, a)) {
        return ir_mul(ir, a, b);
    }
    Value a_real = part(ir, a, 0);
    Value a_imaginary = part(ir, a, 1);
    Value b_real = part(ir, b, 0);
    Value b_imaginary = part(ir, b, 1);
    Value real = ir_sub(ir, ir_mul(ir, a_real, b_real), ir_mul(ir, a_imaginary, b_imaginary));
    Value imaginary = ir_add(ir, ir_mul(ir, a_real, b_imaginary), ir_mul(ir, a_imaginary, b_real));
    return complex_of(ir, real, imaginary);
}

Value turn_fraction(Ir *ir, Value numerators, Sym denominator) {
    Value angles = times(ir, ir_cast(ir, numerators, TALLOW_FLOAT64), 2 * M_PI);
    return ir_div(ir, angles, real_size(ir, denominator));
}

// e ^ (-2 pi i * powers / order)
static Value roots_of_unity(Ir *ir, Value powers, Sym order, DType dtype) {
    powers = ir_binary(ir, SCALAR_MOD, powers, ir_dim(ir, TALLOW_INT64, order));
    Value angles = times(ir, turn_fraction(ir, powers, order), -1);
    return complex_of(ir, ir_cast(ir, ir_unary(ir, SCALAR_COS, angles), dtype),
                      ir_cast(ir, ir_unary(ir, SCALAR_SIN, angles), dtype));
}

static Value multiplication_table(Ir *ir, Sym rows, Sym columns) {
    return ir_mul(ir, append_axes(ir, ir_iota(ir, rows), 2), ir_iota(ir, columns));
}

static Value transform_directly(Ir *ir, Value x) {
    Sym length = ir_size(ir, x, SIGNAL_TIME);
    Value basis = roots_of_unity(ir, multiplication_table(ir, length, length), length, x->dtype);
    if (!is_real(ir, x)) {
        Value times_i = complex_of(ir, times(ir, part(ir, basis, 1), -1), part(ir, basis, 0));
        basis = stacked(ir, (Value[]){basis, times_i}, COMPLEX_PARTS, 1);
        basis = merge_axes(ir, basis, 0, 2);
    }
    Value y = ir_matmul(ir, merge_axes(ir, x, SIGNAL_TIME, SIGNAL_PART + 1),
                        merge_axes(ir, basis, SIGNAL_TIME, SIGNAL_PART + 1), NULL);
    return ir_reshape(ir, y, SHAPE(ir_size(ir, x, SIGNAL_ROW), length, ir_int(ir, COMPLEX_PARTS)));
}

// Reads the elements of x as [rows, outer, inner, parts], and swaps outer and inner.
static Value swapped(Ir *ir, Value x, Sym rows, Sym outer, Sym inner) {
    return ir_move_axis(ir, ir_reshape(ir, x, SHAPE(rows, outer, inner, ir_size(ir, x, -1))), 1, 2);
}

// Recurses once for each factor, and a size has no more of those than bits.
static Value transform_by_factors(Ir *ir, Value x, const Sym *factors, int count) {
    if (count <= 1) {
        return transform_directly(ir, x);
    }
    Sym rows = ir_size(ir, x, SIGNAL_ROW);
    Sym first = factors[0];
    Sym rest = factors[1];
    for (int i = 2; i < count; i++) {
        rest = sym_mul(rest, factors[i]);
    }
    Value twiddles =
        roots_of_unity(ir, multiplication_table(ir, first, rest), sym_mul(first, rest), x->dtype);
    x = transform_directly(ir, merge_axes(ir, swapped(ir, x, rows, first, rest), 0, 2));
    x = product(ir, swapped(ir, x, rows, rest, first), twiddles);
    x = transform_by_factors(ir, merge_axes(ir, x, 0, 2), factors + 1, count - 1);
    return merge_axes(ir, swapped(ir, x, rows, first, rest), 1, 3);
}

static bool find_small_factors(Ir *ir, Sym length, Factors *factors) {
    int64_t rest = 0;
    if (!sym_is_constant(length, &rest)) {
        return false;
    }
    for (int64_t factor = MAX_RADIX; factor > 1 && rest > 1;) {
        if (rest % factor == 0) {
            LIST_PUSH(ir->arena, factors, ir_int(ir, factor));
            rest /= factor;
        } else {
            factor--;
        }
    }
    return rest == 1;
}

// e ^ (-pi i * places ^ 2 / length)
static Value chirp(Ir *ir, Value places, Sym length, DType dtype) {
    return roots_of_unity(ir, ir_mul(ir, places, places), sym_mul_int(length, 2), dtype);
}

// As 2jk = j^2 + k^2 - (k - j)^2, the transform is chirp * ((x * chirp) convolved with 1 / chirp).
static Value transform_by_convolution(Lowering *l, Value x) {
    Ir *ir = l->ir;
    Sym zero = ir_int(ir, 0);
    Sym length = ir_size(ir, x, SIGNAL_TIME);
    Value root = raised(ir, real_size(ir, sym_mul_int(length, 2)), 1.0 / CONVOLUTION_FACTORS);
    Sym radix = sym_max(integer_of(l, ir_unary(ir, SCALAR_CEIL, root)), ir_int(ir, 1));
    Sym factors[CONVOLUTION_FACTORS];
    Sym padded = ir_int(ir, 1);
    for (int i = 0; i < CONVOLUTION_FACTORS; i++) {
        factors[i] = radix;
        padded = sym_mul(padded, radix);
    }
    Value weights = chirp(ir, ir_iota(ir, length), length, x->dtype);
    Value places = ir_iota(ir, padded);
    Value distances = ir_min(ir, places, ir_sub(ir, ir_dim(ir, TALLOW_INT64, padded), places));
    Value filter = ir_unsqueeze(ir, conjugate(ir, chirp(ir, distances, length, x->dtype)), 0);
    filter = transform_by_factors(ir, filter, factors, CONVOLUTION_FACTORS);

    x = pad_axis(ir, product(ir, x, weights), SIGNAL_TIME, zero, sym_sub(padded, length), 0);
    x = product(ir, transform_by_factors(ir, x, factors, CONVOLUTION_FACTORS), filter);
    x = conjugate(ir, transform_by_factors(ir, conjugate(ir, x), factors, CONVOLUTION_FACTORS));
    x = product(ir, ir_narrow(ir, x, SIGNAL_TIME, zero, length), weights);
    return ir_div(ir, x, size_like(ir, x, padded));
}

Value fourier_transform(Lowering *l, Value x) {
    Factors factors = {0};
    if (find_small_factors(l->ir, ir_size(l->ir, x, SIGNAL_TIME), &factors)) {
        return transform_by_factors(l->ir, x, factors.items, factors.count);
    }
    return transform_by_convolution(l, x);
}

Value inverse_fourier_transform(Lowering *l, Value x) {
    Ir *ir = l->ir;
    Value length = size_like(ir, x, ir_size(ir, x, SIGNAL_TIME));
    return ir_div(ir, conjugate(ir, fourier_transform(l, conjugate(ir, x))), length);
}
