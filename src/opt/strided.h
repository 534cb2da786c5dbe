// A value seen as strides over its source, which passes rearrange before they build a view.
#pragma once

#include "ir/builder.h"

typedef struct Strided {
    Value source;
    Layout layout;
} Strided;

// Axis i of a permuted value is axis `axes[i]` of the original.
typedef struct AxisOrder {
    int rank;
    int axes[MAX_RANK];
} AxisOrder;

// x, with leading axes of size 1 added up to `rank`.
Strided strided_of(Ir *ir, Value x, int rank);
Value strided_build(Ir *ir, const Strided *x);

// Whether an axis may lead to more than one element of the source.
bool axis_varies(const Layout *layout, int axis);

// The magnitude of an axis's stride, for ordering.
int64_t stride_estimate(const Layout *layout, int axis);

// The order of x's axes in memory, outermost first. Axes that do not vary go where the source has
// axes of size 1, if that accounts for them, and otherwise stay where they are.
AxisOrder physical_order(const Strided *x);

bool is_dense_from_start(Ir *ir, const Layout *layout);

// Whether x has all the elements of its source, in the source's order.
bool is_reshape_of_source(Ir *ir, const Strided *x);

// Sorts `items` by `keys[item]`, greatest first; equals keep their order.
void sort_descending(int *items, int count, const int64_t *keys);

bool order_is_identity(const AxisOrder *order);
AxisOrder order_inverse(const AxisOrder *order);
Shape permute_shape(const Shape *shape, const AxisOrder *order);
Layout permute_layout(const Layout *layout, const AxisOrder *order);

// The value of `shape` whose elements x holds with the axes in `order`.
Value view_back(Ir *ir, Value x, const Shape *shape, const AxisOrder *order);
