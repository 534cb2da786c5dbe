// Nodes without operands, and questions about constants.
#include <math.h>
#include <string.h>

#include "ir/internal.h"

// A weight may be cast, scaled and rearranged in turn, and each step makes a new constant.
enum { FOLDS_PER_CONSTANT = 16 };

// Looking at more would read a model's weights from disk, for what is almost never uniform.
enum { MAX_SCANNED_ELEMENTS = 4096 };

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

// ---- Questions ----

int64_t element_offset(const Array *array, int64_t index) {
    int64_t offset = 0;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        offset += index % array->sizes[axis] * array->strides[axis];
        index /= array->sizes[axis];
    }
    return offset;
}

Value underlying_constant(Value x) {
    if (x->node && x->node->primitive == PRIMITIVE_VIEW) {
        x = x->node->inputs[0];
    }
    return x->node && x->node->primitive == PRIMITIVE_CONST ? x : NULL;
}

Blob *ir_constant_layout(Value x, Array *array, int64_t *offset) {
    Value constant = underlying_constant(x);
    if (!constant) {
        return NULL;
    }
    if (constant == x) {
        int64_t sizes[MAX_RANK];
        (void)shape_is_constant(&x->shape, sizes);
        *array = array_dense(x->dtype, x->shape.rank, sizes, NULL);
        *offset = 0;
        return x->node->attributes.blob;
    }
    Layout layout = view_layout(x->node);
    *array = (Array){.dtype = x->dtype};
    return layout_is_constant(&layout, array, offset) ? constant->node->attributes.blob : NULL;
}

bool ir_constant_array(Value x, Array *array) {
    int64_t offset = 0;
    Blob *blob = ir_constant_layout(x, array, &offset);
    if (blob) {
        array->data = (void *)blob_data(blob);
        array->data = array_at(array, offset);
    }
    return blob != NULL;
}

void drop_repeats(Array *array) {
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->strides[axis] == 0) {
            array->sizes[axis] = min_i64(array->sizes[axis], 1);
        }
    }
}

// Copies the first element to `first`. The bytes may have any alignment.
static bool is_uniform(const Array *array, const char *bytes, Scalar *first) {
    int64_t width = (int64_t)dtype_size(array->dtype);
    memcpy(first, bytes, (size_t)width);
    for (int64_t i = array_count(array) - 1; i > 0; i--) {
        if (memcmp(bytes, bytes + element_offset(array, i) * width, (size_t)width) != 0) {
            return false;
        }
    }
    return true;
}

bool ir_constant_scalar(Value x, double *value) {
    const double largest_exact_integer = 0x1p53;
    Value constant = underlying_constant(x);
    if (!constant || x->dtype == TALLOW_STRING) {
        return false;
    }
    Array array;
    int64_t offset = 0;
    // Where the layout is symbolic, any element of the constant may be among x's.
    Blob *blob = ir_constant_layout(x, &array, &offset);
    blob = blob ? blob : ir_constant_layout(constant, &array, &offset);
    drop_repeats(&array);
    if (array_count(&array) == 0 || array_count(&array) > MAX_SCANNED_ELEMENTS) {
        return false;
    }
    Scalar first = {0};
    const char *bytes = blob_bytes(blob);
    if (!is_uniform(&array, bytes + offset * (int64_t)dtype_size(x->dtype), &first)) {
        return false;
    }
    *value = dtype_get_double(x->dtype, &first, 0);
    return dtype_is_float(x->dtype) ? !isnan(*value) : fabs(*value) < largest_exact_integer;
}
