// Reasoning about symbolic shapes and strides, shared by the builder, the passes and the planner.
// An axis whose size is the constant 1 may have any stride.
#pragma once

#include "ir/graph.h"

// The product of the sizes of axes `first` up to, not including, `end`; and of all.
Sym shape_span(SymTable *syms, const Shape *shape, int first, int end);
Sym shape_count(SymTable *syms, const Shape *shape);

// Whether the shapes are the same for all values of their symbols.
bool shape_equal(const Shape *a, const Shape *b);

// Whether every size is a constant; if so, stores them unless `sizes` is NULL.
bool shape_is_constant(const Shape *shape, int64_t *sizes);

// Whether some size is the constant 0.
bool shape_is_empty(const Shape *shape);

// Row-major, at offset 0.
Layout layout_dense(SymTable *syms, const Shape *shape);

// Whether the elements are consecutive and in row-major order, at whatever offset.
bool layout_is_dense(SymTable *syms, const Layout *layout);

// Whether axes `first` up to, not including, `end` can be walked with a single stride.
bool layout_can_merge(const Layout *layout, int first, int end);

// Whether neighbours along `axis` are neighbours in memory.
bool layout_is_unit_stride(const Layout *layout, int axis);

// Whether the last axis has unit stride, and all others can be walked with a single stride.
bool layout_is_rows(const Layout *layout);

// Whether sizes, strides and offset are all constants; if so, stores them.
bool layout_is_constant(const Layout *layout, Array *array, int64_t *offset);

// The same elements in the same order under another shape. False if no strides can express that.
bool layout_reshape(SymTable *syms, const Layout *layout, const Shape *shape, Layout *reshaped);

// The layout of `outer`'s elements in storage, where `outer` lies over the flat elements of
// `inner`. False if no strides can be shown to express that.
bool layout_compose(SymTable *syms, const Layout *inner, const Layout *outer, Layout *composed);

// The layout with sizes that are known to equal its own. Axes that were packed together still are.
Layout layout_rename(SymTable *syms, const Layout *layout, const Shape *shape);

// A VIEW node's layout over its flat input.
Layout view_layout(const Node *view);

// The value that `x` is a view of, with x's layout over it; or x itself, dense.
Value view_source(SymTable *syms, Value x, Layout *layout);

// Gives size 1 to the axes that only repeat elements. False if there are none.
bool layout_remove_repeats(SymTable *syms, Layout *layout);
