#include "support/products.h"

#include <math.h>

#include "ir/layout.h"
#include "support/testing.h"

void end_with(Trial *trial, Ir *ir, Value product, Ending ending) {
    const Node *node = product->node;
    int64_t sizes[MAX_RANK];
    assert_true(shape_is_constant(&product->shape, sizes));
    int rank = product->shape.rank;
    Value inputs[EPILOGUE_END] = {node->inputs[0], node->inputs[1]};
    ending.stages |= ending.activation == SCALAR_LEAKY ? STAGE(EPILOGUE_SLOPE) : 0;
    for (int i = EPILOGUE_SCALE; i < EPILOGUE_END; i++) {
        bool per_column = i == EPILOGUE_SCALE || i == EPILOGUE_BIAS || i == EPILOGUE_SLOPE;
        if (ending.stages & STAGE(i)) {
            inputs[i] = per_column ? trial_weights(trial, 1, &sizes[rank - 1])
                                   : trial_strided_input(trial, rank, sizes);
        }
    }
    Attributes attributes = node->attributes;
    attributes.product.epilogue = (Epilogue){.clamps = ending.stages & CLAMPS,
                                             .low = -2,
                                             .high = 3,
                                             .activates = ending.activation != SCALAR_LOAD,
                                             .activation = ending.activation};
    Value result = NULL;
    ir_copy_node(ir, node, inputs, &attributes, &result);
    (ending.strided ? trial_strided_output : trial_output)(trial, result);
}

void build_matmul(Trial *trial, Ir *ir, const void *settings) {
    const MatmulCase *c = settings;
    Value a = trial_strided_input(trial, SIZES(c->m, c->k));
    const int64_t sizes[] = {c->transposed ? c->n : c->k, c->transposed ? c->k : c->n};
    Value b = c->dynamic ? trial_strided_input(trial, 2, sizes) : trial_weights(trial, 2, sizes);
    b = c->transposed ? ir_move_axis(ir, b, 0, 1) : b;
    end_with(trial, ir, ir_matmul(ir, a, b, NULL), c->ending);
}

void build_conv(Trial *trial, Ir *ir, const void *settings) {
    const ConvCase *c = settings;
    int rank = c->window.rank + 2;
    int64_t x_sizes[MAX_RANK] = {c->batch};
    int64_t w_sizes[MAX_RANK] = {c->out, c->in / c->groups};
    Padding padding = {0};
    for (int i = 0; i < c->window.rank; i++) {
        x_sizes[1 + i] = c->sizes[i];
        w_sizes[2 + i] = c->window.kernel[i];
        padding.before[i] = ir_int(ir, c->before);
        padding.after[i] = ir_int(ir, c->after);
    }
    x_sizes[rank - 1] = c->in;
    Value x = c->dynamic || c->planted != 0 ? trial_input(trial, TALLOW_FLOAT32, rank, x_sizes)
                                            : trial_strided_input(trial, rank, x_sizes);
    if (c->planted != 0) {
        ((float *)trial_data(trial, x))[c->in * (c->sizes[1] * 3 + 2)] = c->planted;
    }
    Value w = c->dynamic ? trial_input(trial, TALLOW_FLOAT32, rank, w_sizes)
                         : trial_weights(trial, rank, w_sizes);
    w = ir_move_axis(ir, w, 1, rank - 1);
    end_with(trial, ir, ir_conv(ir, x, w, NULL, &c->window, &padding, c->groups), c->ending);
}

// Three query heads share each head of keys and values, and the first row is wholly masked.
void build_attention(Trial *trial, Ir *ir, const void *settings) {
    const AttentionCase *c = settings;
    Value q = trial_input(trial, TALLOW_FLOAT32, SIZES(c->queries, 2, 3, c->depth));
    Value k = trial_strided_input(trial, SIZES(2, 1, c->keys, c->depth));
    Value v = trial_strided_input(trial, SIZES(2, 1, c->keys, c->width));
    Value mask = NULL;
    if (c->mask_rows > 0) {
        mask = trial_input(trial, TALLOW_FLOAT32, SIZES(2, 1, c->mask_rows, c->keys));
        for (int64_t i = 0; i < c->keys + c->keys / 2; i++) {
            ((float *)trial_data(trial, mask))[i] = -INFINITY;
        }
    }
    Value y = ir_attention(ir, ir_move_axis(ir, q, 0, 2), k, v, mask, 0.7, c->zeroes_nan);
    trial_strided_output(trial, y);
}
