// Part of the "quantized" pass: constant weights that are dequantized, or widened from 16-bit
// floats, for a float32 product are given to it as they are. See NarrowInput.
#include <string.h>

#include "ir/layout.h"
#include "ir/quantized.h"
#include "ir/quantized_math.h"
#include "opt/match_quantized.h"
#include "opt/passes.h"

// Weights with the axes of their columns in front, and those that are summed over behind.
typedef struct Columns {
    Value weights;
    int axes;
    int64_t depth; // the weights in each
} Columns;

// A view that repeats a constant might be copied in each run.
static bool is_stored_whole(Value x) {
    Array array;
    int64_t offset = 0;
    const Blob *blob = ir_constant_layout(x, &array, &offset);
    return blob && array_bytes(&array) <= blob_size(blob);
}

// ---- Quantized weights ----

// The scales or zeros, as [columns, blocks]. They must vary only along the first `count` axes.
static Value block_parameters(Ir *ir, const Dequantized *codes, int index, int count,
                              const Columns *columns) {
    int axes[MAX_RANK];
    for (int axis = 0; axis < count; axis++) {
        axes[axis] = axis;
    }
    Value x = parameter_along(ir, codes, index, axes, count);
    if (!x || is_poison(x)) {
        return NULL;
    }
    Value halves = match_widened_halves(ir, x);
    const Shape matrix = {2,
                          {shape_span(ir->syms, &x->shape, 0, columns->axes),
                           shape_span(ir->syms, &x->shape, columns->axes, count)}};
    x = ir_reshape(ir, halves ? halves : x, &matrix);
    return is_stored(x) ? x : NULL;
}

// Whether the codes have one scale and one zero for each place along their first `count` axes.
static bool match_parameters(Ir *ir, const Dequantized *codes, int count, const Columns *columns,
                             NarrowWeights *narrow) {
    narrow->scales = block_parameters(ir, codes, QUANTIZED_SCALE, count, columns);
    narrow->zeros = block_parameters(ir, codes, QUANTIZED_ZERO, count, columns);
    if (!narrow->scales || !narrow->zeros) {
        return false;
    }
    double zero = 0;
    if (ir_constant_scalar(narrow->zeros, &zero)) {
        narrow->zeros = NULL;
        narrow->blocks.zero = (int32_t)zero;
    }
    return true;
}

// The same for each block of `size` along their last axis.
static bool match_blocks(Ir *ir, Dequantized codes, int64_t size, const Columns *columns,
                         NarrowWeights *narrow) {
    const Layout whole = codes.layout;
    Shape split = whole.shape;
    int64_t length = sym_estimate(split.sizes[split.rank - 1]);
    if (size < 1 || size % BLOCK_SIZE_MULTIPLE != 0 || length % size != 0) {
        return false;
    }
    split.sizes[split.rank - 1] = ir_int(ir, length / size);
    ir_append_size(ir, &split, ir_int(ir, size));
    narrow->blocks.size = size;
    return layout_reshape(ir->syms, &whole, &split, &codes.layout) &&
           match_parameters(ir, &codes, whole.shape.rank, columns, narrow);
}

// A half-precision model rounds its dequantized weights, only to widen them again.
static Value before_rounding(Ir *ir, Value x) {
    Value halves = match_widened_halves(ir, x);
    Layout layout;
    Value cast = halves && !is_poison(halves) ? view_source(ir->syms, halves, &layout) : NULL;
    bool rounds = cast && single_op(cast) == SCALAR_CAST && is_own_rounding(cast->node);
    return rounds ? ir_view(ir, operand(cast, 0), &layout) : x;
}

// A dequantization by blocks has them as an axis of its own.
static bool match_quantized(Ir *ir, const Columns *columns, NarrowWeights *narrow) {
    Dequantized found;
    if (!match_dequantized(ir, before_rounding(ir, columns->weights), &found) ||
        !dtype_is_integer(found.codes->dtype) || dtype_bits(found.codes->dtype) < NIBBLE_BITS) {
        return false;
    }
    narrow->codes = found.codes;
    bool is_matched = match_parameters(ir, &found, columns->axes, columns, narrow);
    for (int axis = 0; !is_matched && axis < found.map->shape.rank; axis++) {
        int64_t size = 0;
        is_matched = sym_is_constant(found.map->shape.sizes[axis], &size) &&
                     match_blocks(ir, found, size, columns, narrow);
    }
    return is_matched;
}

// ---- Any weights ----

// The first `axes` axes of the weights are those of their columns.
static bool match_narrow(Ir *ir, Value weights, int axes, NarrowWeights *narrow) {
    if (is_poison(weights) || !shape_is_constant(&weights->shape, NULL) ||
        shape_is_empty(&weights->shape)) {
        return false;
    }
    const Shape *shape = &weights->shape;
    Columns columns = {weights, axes, sym_estimate(shape_span(ir->syms, shape, axes, shape->rank))};
    *narrow = (NarrowWeights){.blocks.size = round_up(columns.depth, BLOCK_SIZE_MULTIPLE)};
    if (!match_quantized(ir, &columns, narrow)) {
        *narrow = (NarrowWeights){.codes = match_widened_halves(ir, weights),
                                  .blocks.size = round_up(columns.depth, BLOCK_SIZE_MULTIPLE)};
    }
    return narrow->codes && is_stored_whole(narrow->codes);
}

static bool has_many_weights(Ir *ir, const Node *node) {
    return sym_estimate(shape_count(ir->syms, &node->inputs[1]->shape)) > MOST_WIDENED_WEIGHTS;
}

// `weights` is [columns, depth].
static bool make_narrow_matmul(Rewriter *r, const Node *node, Value weights) {
    NarrowWeights narrow;
    if (!match_narrow(r->ir, weights, 1, &narrow)) {
        return false;
    }
    Value result = ir_narrow_matmul(r->ir, rewriter_value(r, node->inputs[0]), &narrow,
                                    rewriter_value(r, node->inputs[EPILOGUE_BIAS]));
    ir_add_origins(r->ir, result, node);
    return rewriter_replace(r, node, result);
}

// Builds a conv or recurrent cells again, with narrow weights. Returns true.
static bool rebuild_with(Rewriter *r, const Node *node, const NarrowWeights *narrow) {
    Node grown = *node;
    grown.input_count = NARROW_END;
    Value inputs[NARROW_END] = {0};
    memcpy(inputs, rewriter_inputs(r, node), (size_t)node->input_count * sizeof(Value));
    Attributes attributes;
    memcpy(&attributes, &node->attributes, sizeof attributes);
    bool is_conv = node->primitive == PRIMITIVE_CONV;
    ir_narrow_inputs(inputs, is_conv ? &attributes.product.blocks : &attributes.recurrent.blocks,
                     narrow);
    ir_copy_node(r->ir, &grown, inputs, &attributes, &r->values[node->outputs[0].id]);
    return true;
}

static bool is_matrix_product(const Node *conv) {
    const Window *window = &conv->attributes.product.window;
    bool is_plain = conv->attributes.product.groups == 1;
    for (int axis = 0; axis < window->rank; axis++) {
        is_plain = is_plain && window->kernel[axis] == 1 && window->stride[axis] == 1 &&
                   sym_is(conv->params[axis], 0) && sym_is(conv->params[window->rank + axis], 0);
    }
    return is_plain;
}

static bool narrow_conv(Rewriter *r, const Node *node, Value weights) {
    Ir *ir = r->ir;
    if (is_matrix_product(node)) {
        const Shape matrix = {2, {ir_size(ir, weights, 0), ir_size(ir, weights, -1)}};
        return make_narrow_matmul(r, node, ir_reshape(ir, weights, &matrix));
    }
    NarrowWeights narrow;
    return match_narrow(ir, weights, 1, &narrow) &&
           !(ir->settings.rounds_weights && dtype_is_half(narrow.codes->dtype)) &&
           rebuild_with(r, node, &narrow);
}

static bool narrow_cells(Rewriter *r, const Node *node, Value weights) {
    NarrowWeights narrow;
    if (!match_narrow(r->ir, ir_move_axis(r->ir, weights, 1, 2), 2, &narrow)) {
        return false;
    }
    narrow.codes = ir_move_axis(r->ir, narrow.codes, 1, 2);
    return rebuild_with(r, node, &narrow);
}

bool narrow_weights_rule(Rewriter *r, const Node *node) {
    Value weights = rewriter_value(r, node->inputs[1]);
    if (narrow_blocks(node) || is_poison(weights)) {
        return false;
    }
    switch (node->primitive) {
    case PRIMITIVE_MATMUL:
        return weights->shape.rank == 2 &&
               make_narrow_matmul(r, node, ir_move_axis(r->ir, weights, 0, 1));
    case PRIMITIVE_CONV:
        return has_many_weights(r->ir, node) && narrow_conv(r, node, weights);
    default:
        return has_many_weights(r->ir, node) && narrow_cells(r, node, weights);
    }
}
