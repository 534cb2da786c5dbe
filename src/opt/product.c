#include "opt/product.h"

#include <string.h>

#include "ir/layout.h"
#include "opt/match.h"

enum {
    // Each growth copies the list of origins, so an endless chain would cost quadratic time.
    MAX_ORIGINS = 32,
    MAX_CHANNELS = 1 << 20,
};

static EpilogueStage last_epilogue_stage(const Node *product) {
    const Epilogue *epilogue = &product->attributes.product.epilogue;
    if (product->inputs[EPILOGUE_SKIP]) {
        return EPILOGUE_STAGE_SKIP;
    }
    if (product->inputs[EPILOGUE_GATE]) {
        return EPILOGUE_STAGE_GATE;
    }
    if (epilogue->activates) {
        return EPILOGUE_STAGE_ACTIVATION;
    }
    if (epilogue->clamps) {
        return EPILOGUE_STAGE_CLAMP;
    }
    return product->inputs[EPILOGUE_RESIDUAL] ? EPILOGUE_STAGE_RESIDUAL : EPILOGUE_STAGE_AFFINE;
}

bool product_open(const Rewriter *r, const Node *map, int side, Product *product) {
    Value x = rewriter_value(r, map->inputs[side]);
    if (is_poison(x) || !has_epilogue(x->node->primitive) || x->dtype != TALLOW_FLOAT32 ||
        !has_one_reader(r, map->inputs[side]) || !shape_equal(&x->shape, &map->outputs[0].shape) ||
        x->node->origins.count >= MAX_ORIGINS) {
        return false;
    }
    product->node = x->node;
    product->map = map;
    product->other = map->input_count == 2 ? rewriter_value(r, map->inputs[1 - side]) : NULL;
    product->stage = last_epilogue_stage(x->node);
    for (int i = 0; i < x->node->input_count; i++) {
        product->inputs[i] = operand(x, i);
    }
    memcpy(&product->attributes, &x->node->attributes, sizeof product->attributes);
    return true;
}

bool product_close(Rewriter *r, const Product *product) {
    Value result = NULL;
    ir_copy_node(r->ir, product->node, product->inputs, &product->attributes, &result);
    ir_add_origins(r->ir, result, product->map);
    return rewriter_replace(r, product->map, result);
}

int64_t product_channels(const Product *product) {
    const Shape *shape = &product->node->outputs[0].shape;
    int64_t channels = 0;
    return sym_is_constant(shape->sizes[shape->rank - 1], &channels) ? channels : 0;
}

static bool varies_only_along_last_axis(Value x) {
    for (int axis = 0; axis < x->shape.rank - 1; axis++) {
        if (!sym_is(x->shape.sizes[axis], 1)) {
            return false;
        }
    }
    return true;
}

float *read_channels(Ir *ir, const Product *product, Value x, float otherwise) {
    int64_t channels = product_channels(product);
    Array array = array_dense(TALLOW_FLOAT32, 0, NULL, &otherwise);
    if (channels == 0 || channels > MAX_CHANNELS ||
        (x && (!varies_only_along_last_axis(x) || !ir_constant_array(x, &array)))) {
        return NULL;
    }
    int64_t count = array_count(&array);
    int64_t bytes = channels * (int64_t)sizeof(float);
    if ((count != 1 && count != channels) || bytes > ir->fold_budget) {
        return NULL;
    }
    ir->fold_budget -= bytes;
    int64_t stride = count == 1 ? 0 : array.strides[array.rank - 1];
    float *elements = NEW_ARRAY(ir->arena, float, channels);
    dtype_load(TALLOW_FLOAT32, array.data, stride, channels, elements);
    return elements;
}

Value channel_constant(Ir *ir, const Product *product, const float *elements) {
    int64_t channels = product_channels(product);
    // Unlike a weight, it earns no allowance for more folding.
    const int64_t budget = ir->fold_budget;
    const int64_t work = ir->fold_work;
    Value x = ir_constant(ir, TALLOW_FLOAT32, 1, &channels, elements);
    ir->fold_budget = budget;
    ir->fold_work = work;
    return x;
}
