// The PTX operations that are more than one C expression, for translated kernels.
#pragma once

#include "machine.h"

typedef __int128 Int128;
typedef unsigned __int128 Uint128;

// In the order of the rounding field of the MXCSR register.
typedef enum Rounding { ROUND_RN, ROUND_RM, ROUND_RP, ROUND_RZ } Rounding;

enum {
    MXCSR_DEFAULT = 0x1F80,
    MXCSR_ROUNDING_SHIFT = 13,
    F16_FRACTION_BITS = 10,
    BF16_FRACTION_BITS = 7,
    TF32_DROPPED_BITS = 13,
    F64_FRACTION_BITS = 52,
    F64_BIAS = 1023,
    HALF_SIGN = 0x8000,
    HALF_NAN = 0x7FFF,
    F32_NAN = 0x7FFFFFFF,
};

// Only operations on volatile objects are sure to stay between two of these.
MACHINE_INLINE void set_rounding(Rounding rounding) {
    uint32_t control = MXCSR_DEFAULT | (uint32_t)rounding << MXCSR_ROUNDING_SHIFT;
    __asm__ volatile("ldmxcsr %0" : : "m"(control) : "memory");
}

typedef union Bits32 {
    uint32_t bits;
    float value;
} Bits32;

typedef union Bits64 {
    uint64_t bits;
    double value;
} Bits64;

MACHINE_INLINE float f32_from_bits(uint32_t bits) {
    return (Bits32){.bits = bits}.value;
}

MACHINE_INLINE uint32_t f32_to_bits(float value) {
    return (Bits32){.value = value}.bits;
}

MACHINE_INLINE double f64_from_bits(uint64_t bits) {
    return (Bits64){.bits = bits}.value;
}

MACHINE_INLINE uint64_t f64_to_bits(double value) {
    return (Bits64){.value = value}.bits;
}

MACHINE_INLINE float f16_to_float(uint16_t bits) {
    typedef short Halves __attribute__((vector_size(16)));
    return __builtin_ia32_vcvtph2ps((Halves){(short)bits})[0];
}

MACHINE_INLINE float bf16_to_float(uint16_t bits) {
    return f32_from_bits((uint32_t)bits << 16);
}

// Rounds once to a 16-bit float format with `fraction_bits`.
static inline uint16_t narrow(double value, int fraction_bits, Rounding rounding) {
    if (__builtin_isnan(value)) {
        return HALF_NAN;
    }
    uint16_t sign = __builtin_signbit(value) ? HALF_SIGN : 0;
    uint64_t infinity = (uint64_t)HALF_NAN >> fraction_bits << fraction_bits;
    if (__builtin_isinf(value)) {
        return (uint16_t)(sign | infinity);
    }
    double magnitude = __builtin_fabs(value);
    int least_exponent = 1 - (HALF_NAN >> fraction_bits) / 2;
    int exponent = (int)(f64_to_bits(magnitude) >> F64_FRACTION_BITS) - F64_BIAS;
    exponent = exponent < least_exponent ? least_exponent : exponent;
    uint64_t scale = (uint64_t)(F64_BIAS + fraction_bits - exponent) << F64_FRACTION_BITS;
    double units = magnitude * f64_from_bits(scale);
    bool away = rounding == (sign ? ROUND_RM : ROUND_RP);
    bool inward = !away && rounding != ROUND_RN;
    units = away ? __builtin_ceil(units) : inward ? __builtin_floor(units) : __builtin_rint(units);
    uint64_t bits = ((uint64_t)(exponent - least_exponent) << fraction_bits) + (uint64_t)units;
    return (uint16_t)(sign | (bits < infinity ? bits : infinity - inward));
}

// To nearest, with ties away from zero.
MACHINE_INLINE uint32_t round_to_tf32(float value, bool ties_to_even) {
    uint32_t bits = f32_to_bits(value);
    bool ties_down = ties_to_even && (bits >> TF32_DROPPED_BITS & 1) == 0;
    bits = __builtin_isnan(value) ? F32_NAN : bits + (1U << (TF32_DROPPED_BITS - 1)) - ties_down;
    return bits >> TF32_DROPPED_BITS << TF32_DROPPED_BITS;
}

MACHINE_INLINE float flush_f32(float value) {
    return __builtin_fabsf(value) < __FLT_MIN__ ? __builtin_copysignf(0, value) : value;
}

MACHINE_INLINE double flush_f64(double value) {
    return __builtin_fabs(value) < __DBL_MIN__ ? __builtin_copysign(0, value) : value;
}

MACHINE_INLINE uint16_t flush_f16(uint16_t bits) {
    return (bits & HALF_NAN) >> F16_FRACTION_BITS == 0 ? bits & HALF_SIGN : bits;
}

MACHINE_INLINE double saturate(double value) {
    return value > 1 ? 1 : value > 0 ? value : 0;
}

MACHINE_INLINE double rectify(double value) {
    return value <= 0 ? 0 : value;
}

// A NaN loses to a number, and -0 is below +0.
MACHINE_INLINE double minimum(double a, double b) {
    return __builtin_isnan(b) || a < b || (a == b && __builtin_signbit(a)) ? a : b;
}

MACHINE_INLINE double maximum(double a, double b) {
    return __builtin_isnan(b) || a > b || (a == b && !__builtin_signbit(a)) ? a : b;
}

// div.approx multiplies by a reciprocal, which underflows for the largest divisors.
MACHINE_INLINE float divide_approximately(float a, float b) {
    return __builtin_fabsf(b) > 1 / __FLT_MIN__ ? a * __builtin_copysignf(0, b) : a / b;
}

MACHINE_INLINE Int128 clamp(Int128 value, Int128 low, Int128 high) {
    return value < low ? low : value > high ? high : value;
}

// `whole` has no fraction.
MACHINE_INLINE uint64_t to_integer(double whole, int64_t low, uint64_t high, uint64_t for_nan) {
    if (__builtin_isnan(whole)) {
        return for_nan;
    }
    if (whole < 0) {
        return (uint64_t)(whole <= (double)low ? low : (int64_t)whole);
    }
    return whole >= (double)high ? high : (uint64_t)whole;
}

MACHINE_INLINE uint64_t low_bits(uint32_t count) {
    return count >= 64 ? ~(uint64_t)0 : ((uint64_t)1 << count) - 1;
}

MACHINE_INLINE uint32_t bit_length(uint64_t value) {
    return value == 0 ? 0 : 64 - (uint32_t)__builtin_clzll(value);
}

// A signed `value` comes sign-extended.
MACHINE_INLINE uint64_t extract_field(uint64_t value, uint8_t start, uint8_t length,
                                      bool is_signed) {
    if (length == 0) {
        return 0;
    }
    if (!is_signed) {
        return start < 64 ? value >> start & low_bits(length) : 0;
    }
    int64_t shifted = (int64_t)value >> (start < 64 ? start : 63);
    int spare = length < 64 ? 64 - length : 0;
    return (uint64_t)((int64_t)((uint64_t)shifted << spare) >> spare);
}

MACHINE_INLINE uint64_t insert_field(uint64_t field, uint64_t base, uint8_t start, uint8_t length) {
    if (start >= 64) {
        return base;
    }
    uint64_t mask = low_bits(length) << start;
    return (base & ~mask) | (field << start & mask);
}

static inline uint64_t reverse_bits(uint64_t value, int width) {
    uint64_t result = 0;
    for (int i = 0; i < width; i++) {
        result = result << 1 | (value >> i & 1);
    }
    return result;
}

// Each nibble of `selectors` picks a byte, or with its top bit that byte's sign.
static inline uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
    uint64_t bytes = (uint64_t)high << 32 | low;
    uint32_t result = 0;
    for (int i = 0; i < 4; i++) {
        uint32_t selector = selectors >> (4 * i);
        int8_t byte = (int8_t)(bytes >> (8 * (selector & 7)));
        result |= (uint32_t)(uint8_t)(selector & 8 ? byte >> 7 : byte) << (8 * i);
    }
    return result;
}

static inline uint32_t look_up_bits(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
    uint32_t result = 0;
    for (int row = 0; row < 8; row++) {
        if (table >> row & 1) {
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
        }
    }
    return result;
}

static inline uint32_t dot_bytes(uint32_t a, bool a_signed, uint32_t b, bool b_signed) {
    uint32_t sum = 0;
    for (uint8_t start = 0; start < 32; start += 8) {
        sum +=
            (uint32_t)(extract_field(a, start, 8, a_signed) * extract_field(b, start, 8, b_signed));
    }
    return sum;
}
