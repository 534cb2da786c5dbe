// The operations that the lanes of a warp do together, each done once for the whole warp.
#include "arithmetic.h"
#include "block.h"

#include <immintrin.h>
#include <string.h>

enum {
    LANE_BITS = WARP_SIZE - 1,
    SEGMENT_SHIFT = 8,
    // A fragment gives each row to a group of four lanes.
    GROUP_SIZE = 4,
    GROUP_COUNT = WARP_SIZE / GROUP_SIZE,
    MATRIX_SIDE = 8,
    ACCUMULATOR_WORDS = 4,
    MAX_PACKING = 2,
    F32_DROPPED_BITS = 29, // Of a double's fraction.
};

static bool has_lane(uint32_t lanes, int lane) {
    return (lanes >> lane & 1) != 0;
}

// The lane that `lane` reads, or -1 if that is out of range.
static int shuffle_source(Shuffle mode, int lane, uint32_t operand, uint32_t control) {
    int step = (int)(operand & LANE_BITS);
    int segment = (int)(control >> SEGMENT_SHIFT & LANE_BITS);
    int limit = (lane & segment) | ((int)(control & LANE_BITS) & ~segment);
    if (mode == SHUFFLE_UP) {
        return lane - step >= limit ? lane - step : -1;
    }
    int source = mode == SHUFFLE_DOWN   ? lane + step
                 : mode == SHUFFLE_BFLY ? lane ^ step
                                        : (lane & segment) | (step & ~segment);
    return source <= limit ? source : -1;
}

void machine_shuffle(Warp *warp, uint32_t lanes, Shuffle mode) {
    uint32_t values[WARP_SIZE];
    memcpy(values, warp->slots[0], sizeof(values));
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        if (!has_lane(lanes, lane)) {
            continue;
        }
        int source = shuffle_source(mode, lane, warp->slots[1][lane], warp->slots[2][lane]);
        if (source >= 0) {
            warp->slots[0][lane] = has_lane(lanes, source) ? values[source] : POISON_WORD;
        }
        warp->slots[1][lane] = source >= 0;
    }
}

static void broadcast(uint32_t slot[WARP_SIZE], uint32_t lanes, uint32_t value) {
    for (uint32_t rest = lanes; rest != 0; rest &= rest - 1) {
        slot[__builtin_ctz(rest)] = value;
    }
}

void machine_vote(Warp *warp, uint32_t lanes) {
    uint32_t ballot = 0;
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        ballot |= (uint32_t)(warp->slots[0][lane] != 0) << lane;
    }
    broadcast(warp->slots[0], lanes, ballot & lanes);
    broadcast(warp->slots[1], lanes, lanes);
}

void machine_reduce(Warp *warp, uint32_t lanes, uint32_t (*combine)(uint32_t, uint32_t)) {
    uint32_t result = warp->slots[0][__builtin_ctz(lanes)];
    for (uint32_t rest = lanes & (lanes - 1); rest != 0; rest &= rest - 1) {
        result = combine(result, warp->slots[0][__builtin_ctz(rest)]);
    }
    broadcast(warp->slots[0], lanes, result);
}

static void require_whole_warp(Warp *warp, uint32_t lanes) {
    if (lanes != ALL_LANES) {
        Fiber *fiber = &warp->fibers[__builtin_ctz(lanes)];
        block_fault(fiber, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                    "`%s` needs a whole warp, but only lanes %#x are live", fiber->text, lanes);
    }
}

void machine_load_matrices(Warp *warp, uint32_t lanes, int count, bool transpose) {
    require_whole_warp(warp, lanes);
    uint32_t addresses[WARP_SIZE];
    memcpy(addresses, warp->slots[0], sizeof(addresses));
    for (int matrix = 0; matrix < count; matrix++) {
        uint16_t rows[MATRIX_SIDE][MATRIX_SIDE];
        for (int row = 0; row < MATRIX_SIDE; row++) {
            int lane = matrix * MATRIX_SIDE + row;
            Fiber *fiber = &warp->fibers[lane];
            const uint16_t *source =
                machine_shared_read(&fiber->thread, addresses[lane], sizeof(rows[0]), fiber->text);
            if (!transpose) {
                memcpy(rows[row], source, sizeof(rows[0]));
                continue;
            }
            for (int column = 0; column < MATRIX_SIDE; column++) {
                rows[column][row] = source[column];
            }
        }
        memcpy(warp->slots[matrix], rows, sizeof(rows));
    }
}

// The values in one register of each lane. `part` picks a half of a packed pair.
MACHINE_INLINE void decode(const uint32_t slot[WARP_SIZE], Format format, int part,
                           double values[WARP_SIZE]) {
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        uint16_t half = (uint16_t)(slot[lane] >> (16 * part));
        uint32_t truncated = slot[lane] >> TF32_DROPPED_BITS << TF32_DROPPED_BITS;
        values[lane] = format == FORMAT_TF32  ? f32_from_bits(truncated)
                       : format == FORMAT_F16 ? f16_to_float(half)
                                              : bf16_to_float(half);
    }
}

// Lane 4g + t holds, of A, rows g and g + 8; of B, column g; and of C and D, columns 2t and 2t + 1
// of rows g and g + 8. A and B spread the inner index over t and their registers in the same way.
// Adds the products of one such register of B, and the two of A that go with it, to `sums`.
MACHINE_INLINE void multiply(const uint32_t *const a_slots[2], const uint32_t *b_slot,
                             Format format, int part,
                             __m256d sums[ACCUMULATOR_WORDS][GROUP_COUNT]) {
    double b[WARP_SIZE];
    decode(b_slot, format, part, b);
    __m256d columns[2][GROUP_SIZE];
    for (int odd = 0; odd < 2; odd++) {
        for (int k = 0; k < GROUP_SIZE; k++) {
            const double *first = &b[odd * GROUP_SIZE + k];
            const ptrdiff_t stride = 2 * (ptrdiff_t)GROUP_SIZE;
            columns[odd][k] =
                (__m256d){first[0], first[stride], first[2 * stride], first[3 * stride]};
        }
    }
    for (int lower = 0; lower < 2; lower++) {
        double a[WARP_SIZE];
        decode(a_slots[lower], format, part, a);
        for (int group = 0; group < GROUP_COUNT; group++) {
            for (int odd = 0; odd < 2; odd++) {
                __m256d sum = sums[2 * lower + odd][group];
                for (int k = 0; k < GROUP_SIZE; k++) {
                    __m256d factor = _mm256_set1_pd(a[group * GROUP_SIZE + k]);
                    sum = _mm256_fmadd_pd(factor, columns[odd][k], sum);
                }
                sums[2 * lower + odd][group] = sum;
            }
        }
    }
}

// Tensor cores multiply exactly, but truncate the sum where other instructions round it.
MACHINE_INLINE void multiply_add(Warp *warp, Format format, int steps, const uint8_t *slots) {
    const uint8_t *a = slots + ACCUMULATOR_WORDS;
    const uint8_t *b = a + 2 * (ptrdiff_t)steps;
    const uint8_t *c = b + steps;
    __m256d sums[ACCUMULATOR_WORDS][GROUP_COUNT];
    for (int word = 0; word < ACCUMULATOR_WORDS; word++) {
        for (int group = 0; group < GROUP_COUNT; group++) {
            sums[word][group] = _mm256_cvtps_pd(((const __m128 *)warp->slots[c[word]])[group]);
        }
    }
    for (ptrdiff_t step = 0; step < steps; step++) {
        const uint32_t *a_slots[2] = {warp->slots[a[2 * step]], warp->slots[a[2 * step + 1]]};
        for (int part = 0; part < (format == FORMAT_TF32 ? 1 : MAX_PACKING); part++) {
            multiply(a_slots, warp->slots[b[step]], format, part, sums);
        }
    }
    __m256d kept = _mm256_set1_pd(f64_from_bits(~low_bits(F32_DROPPED_BITS)));
    for (int word = 0; word < ACCUMULATOR_WORDS; word++) {
        for (int group = 0; group < GROUP_COUNT; group++) {
            ((__m128 *)warp->slots[slots[word]])[group] =
                _mm256_cvtpd_ps(_mm256_and_pd(sums[word][group], kept));
        }
    }
}

// The same layout, with four bytes of the inner index in each register. Sums wrap.
static void multiply_add_bytes(Warp *warp, int steps, const uint8_t *slots) {
    const uint8_t *a = slots + ACCUMULATOR_WORDS;
    const uint8_t *b = a + 2 * (ptrdiff_t)steps;
    const uint8_t *c = b + steps;
    uint32_t sums[ACCUMULATOR_WORDS][WARP_SIZE];
    for (int word = 0; word < ACCUMULATOR_WORDS; word++) {
        for (int lane = 0; lane < WARP_SIZE; lane++) {
            ptrdiff_t row = lane - lane % GROUP_SIZE;
            ptrdiff_t column = (ptrdiff_t)(2 * (lane % GROUP_SIZE) + word % 2) * GROUP_SIZE;
            sums[word][lane] = warp->slots[c[word]][lane];
            for (ptrdiff_t step = 0; step < steps; step++) {
                const uint8_t *left = (const uint8_t *)&warp->slots[a[2 * step + word / 2]][row];
                const int8_t *right = (const int8_t *)&warp->slots[b[step]][column];
                for (size_t k = 0; k < GROUP_SIZE * sizeof(uint32_t); k++) {
                    sums[word][lane] += (uint32_t)(left[k] * right[k]);
                }
            }
        }
    }
    for (int word = 0; word < ACCUMULATOR_WORDS; word++) {
        memcpy(warp->slots[slots[word]], sums[word], sizeof(sums[word]));
    }
}

void machine_mma(Warp *warp, uint32_t lanes, Format format, int steps, const uint8_t *slots) {
    require_whole_warp(warp, lanes);
    // A constant format in each call lets the compiler vectorise the decoding.
    if (format == FORMAT_TF32) {
        multiply_add(warp, FORMAT_TF32, steps, slots);
    } else if (format == FORMAT_U8_BY_S8) {
        multiply_add_bytes(warp, steps, slots);
    } else if (format == FORMAT_F16) {
        multiply_add(warp, FORMAT_F16, steps, slots);
    } else {
        multiply_add(warp, FORMAT_BF16, steps, slots);
    }
}
