// Nodes without operands.

#include "ir/internal.h"

// A weight may be cast, scaled and rearranged in turn, and each step makes a new constant.
enum { FOLDS_PER_CONSTANT = 16 };

Value ir_input(Ir *ir, DType dtype, const Shape *shape, const Sym *contents) {
    Value input = ir_add_single(ir, (NodeSpec){.primitive = PRIMITIVE_INPUT}, dtype, shape);
    int64_t count = 0;
    if (input->node && contents && sym_is_constant(shape_count(ir->syms, shape), &count)) {
        input->node->outputs[0].contents =
            arena_copy(ir->arena, contents, (size_t)count * sizeof(Sym));
    }
    return input;
}

Value ir_constant_node(Ir *ir, DType dtype, const Shape *shape, Blob *blob) {
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.blob = blob;
    return ir_add_single(ir, (NodeSpec){PRIMITIVE_CONST, .attributes = &attributes}, dtype, shape);
}

static bool measure_constant(Ir *ir, DType dtype, int rank, const int64_t *sizes, size_t *bytes) {
    if (ir_require_axis_count(ir, rank) && !array_byte_size(dtype, rank, sizes, bytes)) {
        ir_fail(ir, "a constant has a negative size or is too large");
    }
    return !ir->stopped;
}

Value ir_blob(Ir *ir, DType dtype, int rank, const int64_t *sizes, Blob *blob) {
    size_t bytes = 0;
    if (!measure_constant(ir, dtype, rank, sizes, &bytes)) {
        return ir->poison;
    }
    if (blob_size(blob) < bytes) {
        return ir_fail(ir, "a constant has %zu bytes and needs %zu", blob_size(blob), bytes);
    }
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        shape.sizes[axis] = ir_int(ir, sizes[axis]);
    }
    ir->fold_budget += FOLDS_PER_CONSTANT * (int64_t)bytes;
    ir->fold_work += FOLDS_PER_CONSTANT * (int64_t)bytes;
    return ir_constant_node(ir, dtype, &shape, blob);
}

Value ir_constant(Ir *ir, DType dtype, int rank, const int64_t *sizes, const void *data) {
    size_t bytes = 0;
    if (!measure_constant(ir, dtype, rank, sizes, &bytes)) {
        return ir->poison;
    }
    return ir_blob(ir, dtype, rank, sizes, blob_intern(ir->blobs, data, bytes));
}

// A string's element is an address, so the only number that makes one is zero, the empty string.
static Value scalar_constant(Ir *ir, DType dtype, Scalar stored) {
    if (dtype == TALLOW_STRING && stored.u64 != 0) {
        return ir_fail(ir, "a type of number is needed, not string");
    }
    return ir_constant(ir, dtype, 0, NULL, &stored);
}

Value ir_scalar(Ir *ir, DType dtype, double value) {
    Scalar stored = {0};
    dtype_set_double(dtype, &stored, 0, value);
    return scalar_constant(ir, dtype, stored);
}

Value ir_scalar_int(Ir *ir, DType dtype, int64_t value) {
    Scalar stored = {0};
    dtype_set_int(dtype, &stored, 0, value);
    return scalar_constant(ir, dtype, stored);
}

Value ir_scalar_like(Ir *ir, Value x, double value) {
    return HALTS(ir, x) ? ir->poison : ir_scalar(ir, x->dtype, value);
}

Value ir_dims(Ir *ir, DType dtype, const Shape *shape, const Sym *elements) {
    int64_t sizes[MAX_RANK];
    int64_t count = 0;
    if (!shape_is_constant(shape, sizes) ||
        !sym_is_constant(shape_count(ir->syms, shape), &count)) {
        return ir_unsupported(ir, "a list of sizes whose length varies is not supported");
    }
    if (ir->stopped) {
        return ir->poison;
    }
    void *data = arena_allocate(ir->arena, (size_t)count, dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) {
        int64_t value = 0;
        if (!sym_is_constant(elements[i], &value)) {
            NodeSpec spec = {PRIMITIVE_DIMS, .params = elements, .param_count = (int)count};
            return ir_add_single(ir, spec, dtype, shape);
        }
        dtype_set_int(dtype, data, i, value);
    }
    return ir_constant(ir, dtype, shape->rank, sizes, data);
}

Value ir_dim(Ir *ir, DType dtype, Sym element) {
    return ir_dims(ir, dtype, &(Shape){0}, &element);
}

Value ir_iota(Ir *ir, Sym count) {
    ir_require_size(ir, count, "a length is negative or too large");
    Shape shape = {1, {count}};
    return ir_add_single(ir, (NodeSpec){.primitive = PRIMITIVE_IOTA}, TALLOW_INT64, &shape);
}

Value ir_random(Ir *ir, const Shape *shape, bool normal, uint64_t seed) {
    ir_require_sizes(ir, shape);
    Attributes attributes;
    attributes_clear(&attributes);
    attributes.random.seed = seed;
    attributes.random.normal = normal;
    NodeSpec spec = {PRIMITIVE_RANDOM, .attributes = &attributes};
    return ir_add_single(ir, spec, TALLOW_FLOAT32, shape);
}
