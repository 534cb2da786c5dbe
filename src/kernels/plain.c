// The register tile of plain.h. A Vec holds the bits of elements of any type.
#include "kernels/isa.h"

enum { ROWS = REGISTERS / (PLAIN_VECTORS + 1) };

typedef double Doubles __attribute__((vector_size(sizeof(Vec))));
typedef uint32_t Words __attribute__((vector_size(sizeof(Vec))));
typedef uint64_t Longs __attribute__((vector_size(sizeof(Vec))));

// sums + row[k] * weights
ALWAYS_INLINE Vec add_product(PlainType type, Vec sums, const char *row, int64_t k, Vec weights) {
    switch (type) {
    case PLAIN_FLOAT64:
        return (Vec)((Doubles)sums + ((const double *)row)[k] * (Doubles)weights);
    case PLAIN_INT32:
        return (Vec)((Words)sums + ((const uint32_t *)row)[k] * (Words)weights);
    default:
        return (Vec)((Longs)sums + ((const uint64_t *)row)[k] * (Longs)weights);
    }
}

ALWAYS_INLINE void multiply_tile(PlainType type, const PlainPanel *panel, const char *const *rows,
                                 Vec (*results)[PLAIN_VECTORS]) {
    Vec sums[ROWS][PLAIN_VECTORS];
    UNROLLED for (int i = 0; i < ROWS * PLAIN_VECTORS; i++) {
        sums[i / PLAIN_VECTORS][i % PLAIN_VECTORS] = results[i / PLAIN_VECTORS][i % PLAIN_VECTORS];
    }
    const char *weights = panel->weights;
    for (int64_t k = 0; k < panel->depth; k++, weights += PLAIN_VECTORS * sizeof(Vec)) {
        UNROLLED for (int r = 0; r < ROWS; r++) {
            UNROLLED for (int v = 0; v < PLAIN_VECTORS; v++) {
                sums[r][v] =
                    add_product(type, sums[r][v], rows[r], k, vec_load(weights + v * sizeof(Vec)));
            }
        }
    }
    UNROLLED for (int i = 0; i < ROWS * PLAIN_VECTORS; i++) {
        results[i / PLAIN_VECTORS][i % PLAIN_VECTORS] = sums[i / PLAIN_VECTORS][i % PLAIN_VECTORS];
    }
}

void ISA_NAME(plain_product)(const PlainPanel *panel) {
    for (int64_t first = 0; first < panel->rows; first += ROWS) {
        int64_t count = min_i64(ROWS, panel->rows - first);
        Vec results[ROWS][PLAIN_VECTORS] = {0};
        const char *rows[ROWS];
        // Rows past the end repeat the last.
        for (int r = 0; r < ROWS; r++) {
            rows[r] = panel->input + (first + min_i64(r, count - 1)) * panel->input_stride;
        }
        for (int r = 0; panel->starts && r < count; r++) {
            memcpy(results[r], panel->starts + (first + r) * panel->start_stride,
                   (size_t)panel->width);
        }
        if (panel->type == PLAIN_FLOAT64) {
            multiply_tile(PLAIN_FLOAT64, panel, rows, results);
        } else if (panel->type == PLAIN_INT32) {
            multiply_tile(PLAIN_INT32, panel, rows, results);
        } else {
            multiply_tile(PLAIN_INT64, panel, rows, results);
        }
        for (int r = 0; r < count; r++) {
            memcpy(panel->out + (first + r) * panel->out_stride, results[r], (size_t)panel->width);
        }
    }
}
