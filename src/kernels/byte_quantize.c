// Quantizes floats dynamically: finds their range, and makes bytes of them.
#include <math.h>

#include "kernels/isa.h"
#include "kernels/simd_bytes.h"

// Read as integers, the floats of each sign are in the order of their magnitudes, with NaN last.
// The negative ones are the greater without a sign, and the others with one.
void ISA_NAME(float_range)(const float *from, int64_t count, float ends[2]) {
    VecUnsigned least = {0};
    VecInt greatest = {0};
    int64_t i = 0;
#pragma GCC unroll 2
    for (; i + LANES <= count; i += LANES) {
        least = vec_max_unsigned(least, (VecUnsigned)vec_load(from + i));
        greatest = vec_max_int(greatest, vec_load_ints(from + i));
    }
    if (i < count) {
        Vec rest = vec_load_part(from + i, (int)(count - i));
        least = vec_max_unsigned(least, (VecUnsigned)rest);
        greatest = vec_max_int(greatest, (VecInt)rest);
    }
    Vec low = vec_min_or_nan((Vec)least, vec_set(ends[0]));
    Vec high = vec_max_or_nan((Vec)greatest, vec_set(ends[1]));
    bool has_nan = mask_any(vec_is_nan(low)) || mask_any(vec_is_nan(high));
    ends[0] = has_nan ? NAN : -vec_greatest(-low);
    ends[1] = has_nan ? NAN : vec_greatest(high);
}

void ISA_NAME(quantize)(const float *from, int64_t count, Quantizer quantizer, uint8_t *to) {
    VecInt zero = vec_set_int(quantizer.zero);
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store_bytes(to + i, vec_quantize(vec_load(from + i) / quantizer.scale, zero), LANES);
    }
    if (i < count) {
        int lanes = (int)(count - i);
        vec_store_bytes(
            to + i, vec_quantize(vec_load_part(from + i, lanes) / quantizer.scale, zero), lanes);
    }
}
