#include "support/quantized.h"

#include <math.h>

#include "support/compare.h"

static int64_t count_of(int rank, const int64_t *sizes) {
    Array array = array_dense(TALLOW_UINT8, rank, sizes, NULL);
    return array_count(&array);
}

static uint8_t noise_at(int seed, int64_t index) {
    const int64_t key[] = {seed, index};
    return (uint8_t)hash_bytes(key, sizeof key);
}

static void fill_bytes(DType dtype, void *data, int64_t count, int seed) {
    for (int64_t i = 0; i < count; i++) {
        dtype_set_int(dtype, data, i, noise_at(seed, i));
    }
}

Value trial_bytes(Trial *trial, DType dtype, int rank, const int64_t *sizes) {
    Value x = trial_input(trial, dtype, rank, sizes);
    fill_bytes(dtype, trial_data(trial, x), count_of(rank, sizes), x->id);
    return x;
}

Value constant_bytes(Ir *ir, DType dtype, int rank, const int64_t *sizes) {
    void *data = arena_allocate(ir->arena, (size_t)count_of(rank, sizes), 1);
    fill_bytes(dtype, data, count_of(rank, sizes), ir->graph->value_count);
    return ir_constant(ir, dtype, rank, sizes, data);
}

Value constant_powers(Ir *ir, DType dtype, double about, int rank, const int64_t *sizes) {
    int64_t count = count_of(rank, sizes);
    void *data = arena_allocate(ir->arena, (size_t)count, dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) {
        int power = ilogb(about) + noise_at(ir->graph->value_count, i) % 3 - 1;
        dtype_set_double(dtype, data, i, ldexp(1, power));
    }
    return ir_constant(ir, dtype, rank, sizes, data);
}

Value rebuild_product(Ir *ir, Value product, const Value *inputs, const Attributes *attributes,
                      DType dtype) {
    const Node *node = product->node;
    const OutputType type = {dtype, product->shape};
    const NodeSpec spec = {
        node->primitive, inputs, node->input_count, node->params, node->param_count,
        &type,           1,      attributes};
    Value result = NULL;
    ir_add_node(ir, &spec, &result);
    return result;
}
