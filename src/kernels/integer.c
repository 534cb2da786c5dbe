// Integer matrix products and convolutions, a panel of columns at a time.
#include "kernels/isa.h"
#include "kernels/panel.h"

static void subtract_weight_zeros(const IntegerProduct *product, const Panel *panel, ByteRows input,
                                  int64_t rows, int32_t *sums) {
    for (int64_t row = 0; row < rows; row++) {
        uint32_t total =
            (uint32_t)product->dots->sum_row(input.data + row * input.stride, product->depth);
        for (int s = 0; s < panel->dots.strips; s++) {
            int32_t *at = sums + row * WAITING_COLUMNS + s * LANES;
            VecUnsigned zeros = (VecUnsigned)vec_load(panel->zeros + s * LANES);
            vec_store_ints(at, (VecInt)((VecUnsigned)vec_load(at) - zeros * total));
        }
    }
}

static void multiply_panel(const IntegerProduct *product, ByteRows input, Range rows, Range strips,
                           const int32_t *upcoming) {
    _Alignas(CACHE_LINE) int32_t sums[CHUNK_ROWS * WAITING_COLUMNS];
    Panel panel;
    ISA_NAME(open_panel)(product, strips, &panel);
    const DotPanel *dots = &panel.dots;
    int64_t tiles = ceil_div(rows.end - rows.first, tile_max_rows(dots->strips));
    int64_t size = upcoming ? dots->strips * dots->strip_stride * WORD_BYTES : 0;
    Prefetch prefetch = prefetch_over(upcoming ? upcoming : sums, size, tiles * dots->words);
    Range chunk = {rows.first, rows.first};
    if (panel.is_direct) {
        chunk.end += product->dots->multiply_to_bytes(dots, input, rows, &prefetch, &panel.bytes);
    }
    while (chunk.end < rows.end) {
        chunk = (Range){chunk.end, chunk.end + chunk_rows(rows.end - chunk.end)};
        ByteRows own = {input.data + (chunk.first - rows.first) * input.stride, input.stride};
        product->dots->multiply(dots, own, chunk.end - chunk.first, &prefetch, sums);
        if (product->has_zeros) {
            subtract_weight_zeros(product, &panel, own, chunk.end - chunk.first, sums);
        }
        ISA_NAME(finish_integers)(&product->sink, &panel, sums, chunk);
    }
}

void ISA_NAME(integer_product)(const IntegerProduct *product, ByteRows input, Range rows,
                               Range strips, const int32_t *upcoming) {
    Pieces panels = pieces_of(strips.end - strips.first, TILE_MAX_STRIPS);
    Range panel = {.end = strips.first};
    for (int64_t i = 0; i < panels.count; i++) {
        panel = (Range){panel.end, panel.end + piece_size(&panels, i)};
        const int32_t *following = product->weights + panel.end * (product->words + 1) * LANES;
        multiply_panel(product, input, rows, panel, i + 1 < panels.count ? following : upcoming);
    }
}

// ---- Packing ----

static void pack_neighbouring_columns(const WeightLayout *layout, const uint8_t *from,
                                      VecBytes flip, int32_t *to) {
    for (int64_t k = 0; k < layout->depth; k += WORD_BYTES, to += LANES) {
        VecUnsigned words = {0};
        UNROLLED for (int i = 0; i < WORD_BYTES; i++) {
            words |= (VecUnsigned)vec_load_u8(from + (k + i) * layout->depth_stride)
                     << i * BYTE_BITS;
        }
        vec_store(to, (Vec)((VecBytes)words ^ flip));
    }
}

void ISA_NAME(pack_words)(const WeightLayout *layout, const uint8_t *from, uint8_t flip,
                          int32_t *to) {
    VecBytes flips = (VecBytes){0} + flip;
    if (layout->depth_stride != 1) {
        pack_neighbouring_columns(layout, from, flips, to);
        return;
    }
    for (int64_t word = 0; word < layout->depth / WORD_BYTES; word += LANES) {
        int count = lanes_within(layout->depth / WORD_BYTES - word);
        Vec square[LANES];
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            square[lane] =
                vec_load_part(from + lane * layout->column_stride + word * WORD_BYTES, count);
        }
        vec_transpose(square);
        for (int i = 0; i < count; i++) {
            vec_store(to + (word + i) * LANES, (Vec)((VecBytes)square[i] ^ flips));
        }
    }
}
