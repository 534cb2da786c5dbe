#include "opt/strided.h"

#include "ir/layout.h"

Strided strided_of(Ir *ir, Value x, int rank) {
    Layout own;
    Strided strided = {.source = view_source(ir->syms, x, &own)};
    int added = rank - x->shape.rank;
    strided.layout.shape.rank = rank;
    strided.layout.offset = own.offset;
    for (int axis = 0; axis < rank; axis++) {
        bool is_added = axis < added;
        strided.layout.shape.sizes[axis] = is_added ? ir_int(ir, 1) : own.shape.sizes[axis - added];
        strided.layout.strides[axis] = is_added ? ir_int(ir, 0) : own.strides[axis - added];
    }
    return strided;
}

Value strided_build(Ir *ir, const Strided *x) {
    return ir_view(ir, x->source, &x->layout);
}

bool axis_varies(const Layout *layout, int axis) {
    return !sym_is(layout->shape.sizes[axis], 1) && !sym_is(layout->strides[axis], 0);
}

int64_t stride_estimate(const Layout *layout, int axis) {
    int64_t stride = max_i64(sym_estimate(layout->strides[axis]), -INT64_MAX);
    return max_i64(stride, -stride);
}

void sort_descending(int *items, int count, const int64_t *keys) {
    for (int i = 1; i < count; i++) {
        int item = items[i];
        int place = i;
        for (; place > 0 && keys[items[place - 1]] < keys[item]; place--) {
            items[place] = items[place - 1];
        }
        items[place] = item;
    }
}

// The places in the physical order that the varying axes take.
static AxisSet varying_places(const Strided *x) {
    const Shape *source = &x->source->shape;
    AxisSet own = 0;
    AxisSet of_source = 0;
    for (int axis = 0; axis < x->layout.shape.rank; axis++) {
        own |= (AxisSet)axis_varies(&x->layout, axis) << axis;
    }
    for (int axis = 0; axis < source->rank; axis++) {
        of_source |= (AxisSet)!sym_is(source->sizes[axis], 1) << axis;
    }
    bool corresponds = source->rank == x->layout.shape.rank &&
                       __builtin_popcount(own) == __builtin_popcount(of_source);
    return corresponds ? of_source : own;
}

AxisOrder physical_order(const Strided *x) {
    AxisOrder order = {.rank = x->layout.shape.rank};
    int64_t strides[MAX_RANK] = {0};
    int varying[MAX_RANK] = {0};
    int fixed[MAX_RANK] = {0};
    int varying_count = 0;
    int fixed_count = 0;
    for (int axis = 0; axis < order.rank; axis++) {
        if (axis_varies(&x->layout, axis)) {
            strides[axis] = stride_estimate(&x->layout, axis);
            varying[varying_count++] = axis;
        } else {
            fixed[fixed_count++] = axis;
        }
    }
    sort_descending(varying, varying_count, strides);

    AxisSet places = varying_places(x);
    const int *next_varying = varying;
    const int *next_fixed = fixed;
    for (int place = 0; place < order.rank; place++) {
        order.axes[place] = (places >> place) & 1 ? *next_varying++ : *next_fixed++;
    }
    return order;
}

bool is_dense_from_start(Ir *ir, const Layout *layout) {
    return sym_is(layout->offset, 0) && layout_is_dense(ir->syms, layout);
}

bool is_reshape_of_source(Ir *ir, const Strided *x) {
    return is_dense_from_start(ir, &x->layout) &&
           shape_count(ir->syms, &x->layout.shape) == shape_count(ir->syms, &x->source->shape);
}

bool order_is_identity(const AxisOrder *order) {
    for (int i = 0; i < order->rank; i++) {
        if (order->axes[i] != i) {
            return false;
        }
    }
    return true;
}

AxisOrder order_inverse(const AxisOrder *order) {
    AxisOrder inverse = {.rank = order->rank};
    for (int i = 0; i < order->rank; i++) {
        inverse.axes[order->axes[i]] = i;
    }
    return inverse;
}

Shape permute_shape(const Shape *shape, const AxisOrder *order) {
    Shape permuted = {.rank = order->rank};
    for (int i = 0; i < order->rank; i++) {
        permuted.sizes[i] = shape->sizes[order->axes[i]];
    }
    return permuted;
}

Layout permute_layout(const Layout *layout, const AxisOrder *order) {
    Layout permuted = {.shape = permute_shape(&layout->shape, order), .offset = layout->offset};
    for (int i = 0; i < order->rank; i++) {
        permuted.strides[i] = layout->strides[order->axes[i]];
    }
    return permuted;
}

Value view_back(Ir *ir, Value x, const Shape *shape, const AxisOrder *order) {
    Shape permuted = permute_shape(shape, order);
    Layout dense = layout_dense(ir->syms, &permuted);
    AxisOrder inverse = order_inverse(order);
    Layout back = permute_layout(&dense, &inverse);
    return ir_view(ir, x, &back);
}
