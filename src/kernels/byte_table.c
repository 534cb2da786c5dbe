// Looks bytes up in a table of 256.
#include "kernels/isa.h"
#include "kernels/simd_bytes.h"

#if defined(SIMD_AVX512)
// A pair of entries is chosen from each half of the table, and then one of the four.
ALWAYS_INLINE __m512i look_up_halves(const __m512i *table, __m512i shorts) {
    enum { HIGH_HALF = 0x80 };
    __m512i pair = _mm512_srli_epi16(shorts, 1);
    __mmask32 is_high = _mm512_test_epi16_mask(shorts, _mm512_set1_epi16(HIGH_HALF));
    __m512i entries =
        _mm512_mask_blend_epi16(is_high, _mm512_permutex2var_epi16(table[0], pair, table[1]),
                                _mm512_permutex2var_epi16(table[2], pair, table[3]));
    __mmask32 is_odd = _mm512_test_epi16_mask(shorts, _mm512_set1_epi16(1));
    return _mm512_mask_srli_epi16(entries, is_odd, entries, BYTE_BITS);
}

ALWAYS_INLINE Vec look_up_vector(const uint8_t *table, Vec bytes) {
    const __mmask64 odd_bytes = 0xaaaaaaaaaaaaaaaa;
    const __m512i quarters[] = {_mm512_loadu_si512(table), _mm512_loadu_si512(table + sizeof(Vec)),
                                _mm512_loadu_si512(table + 2 * sizeof(Vec)),
                                _mm512_loadu_si512(table + 3 * sizeof(Vec))};
    __m512i even = look_up_halves(quarters, (__m512i)bytes);
    __m512i odd = look_up_halves(quarters, _mm512_srli_epi16((__m512i)bytes, BYTE_BITS));
    return (Vec)_mm512_mask_blend_epi8(odd_bytes, even, _mm512_slli_epi16(odd, BYTE_BITS));
}
#elif defined(SIMD_NEON)
ALWAYS_INLINE Vec look_up_vector(const uint8_t *table, Vec bytes) {
    enum { QUARTER = 64, QUARTERS = 4 };
    uint8x16_t entries = {0};
    UNROLLED for (int i = 0; i < QUARTERS; i++) {
        entries = vqtbx4q_u8(entries, vld1q_u8_x4(table + i * QUARTER),
                             (uint8x16_t)bytes - (uint8_t)(i * QUARTER));
    }
    return (Vec)entries;
}
#endif

void ISA_NAME(look_up)(const uint8_t *table, const uint8_t *from, int64_t count, uint8_t *to) {
    int64_t i = 0;
#if defined(SIMD_AVX512) || defined(SIMD_NEON)
    for (; i + (int64_t)sizeof(Vec) <= count; i += sizeof(Vec)) {
        vec_store(to + i, look_up_vector(table, vec_load(from + i)));
    }
    if (HAS_MASKS && i < count) {
        size_t rest = (size_t)(count - i);
        vec_store_some(to + i, (VecBytes)look_up_vector(table, (Vec)vec_load_some(from + i, rest)),
                       rest);
        return;
    }
#endif
#pragma GCC unroll 4
    for (; i < count; i++) {
        to[i] = table[from[i]];
    }
}
