// Part of the "layout" pass. A reshape that merges axes which are apart in memory, as in a channel
// shuffle or depth-to-space, is a view of a view, and the inner one is copied. The merged groups of
// axes may be written in any order. This picks one that saves the reader a second copy.
#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"
#include "opt/strided.h"

// A run of the inner view's axes that one axis of the outer view walks through.
typedef struct Group {
    int first;
    int end;
    int outer_axis;
    int64_t start; // where the outer view slices it
} Group;

typedef struct Grouping {
    Group groups[MAX_RANK];
    int count;
} Grouping;

static int find_axis_with_stride(const Layout *layout, Sym stride) {
    for (int axis = 0; axis < layout->shape.rank; axis++) {
        if (axis_varies(layout, axis) && layout->strides[axis] == stride) {
            return axis;
        }
    }
    return -1;
}

// Whether the outer view's offset is a start along this group alone, and the slice stays inside it.
static bool match_slice(const Layout *outer, Sym span, Group *group) {
    Sym stride = outer->strides[group->outer_axis];
    int64_t length = 0;
    int64_t available = 0;
    group->start = sym_estimate(outer->offset) / max_i64(sym_estimate(stride), 1);
    return sym_is_constant(outer->shape.sizes[group->outer_axis], &length) &&
           sym_is_constant(span, &available) && group->start >= 0 &&
           group->start <= available - length && sym_mul_int(stride, group->start) == outer->offset;
}

// Whether the outer view only merges, transposes and repeats axes of `shape`, and slices one.
static bool find_groups(Ir *ir, const Layout *outer, const Shape *shape, Grouping *grouping) {
    Layout dense = layout_dense(ir->syms, shape);
    int unmatched = 0;
    for (int axis = 0; axis < outer->shape.rank; axis++) {
        unmatched += axis_varies(outer, axis);
    }
    bool is_sliced = false;
    int first = 0;
    for (int axis = 0; axis < shape->rank; axis++) {
        Group group = {first, axis + 1, find_axis_with_stride(outer, dense.strides[axis]), 0};
        if (group.outer_axis < 0 || sym_is(shape->sizes[axis], 1)) {
            continue;
        }
        Sym span = shape_span(ir->syms, shape, group.first, group.end);
        if (span != outer->shape.sizes[group.outer_axis]) {
            if (is_sliced || !match_slice(outer, span, &group)) {
                return false;
            }
            is_sliced = true;
        }
        grouping->groups[grouping->count++] = group;
        first = group.end;
    }
    return grouping->count == unmatched && (is_sliced || sym_is(outer->offset, 0)) &&
           sym_is(shape_span(ir->syms, shape, first, shape->rank), 1);
}

// The stride through the source of the group's longest axis. A group that only repeats elements
// belongs outside all others.
static int64_t group_stride(const Layout *inner, const Group *group) {
    int64_t stride = INT64_MAX;
    int64_t longest = 0;
    for (int axis = group->first; axis < group->end; axis++) {
        int64_t size = sym_estimate(inner->shape.sizes[axis]);
        if (axis_varies(inner, axis) && size >= longest) {
            longest = size;
            stride = stride_estimate(inner, axis);
        }
    }
    return stride;
}

static bool merges_axes(const Layout *inner, const Group *group) {
    int count = 0;
    for (int axis = group->first; axis < group->end; axis++) {
        count += !sym_is(inner->shape.sizes[axis], 1);
    }
    return count > 1;
}

// Whether the value's reader cannot follow it into another order.
static bool has_fixed_reader(const Rewriter *r, Value old) {
    const Node *reader = r->last_readers[old->id];
    if (!reader) {
        return true;
    }
    Primitive primitive = reader->primitive;
    return has_epilogue(primitive) || primitive == PRIMITIVE_POOL ||
           primitive == PRIMITIVE_BYTE_POOL || primitive == PRIMITIVE_ATTENTION;
}

// The outer view's order if its reader needs that, and otherwise the source's. Axes that merge only
// into rows stay as they are, since a matmul will want them so.
static AxisOrder order_groups(const Layout *inner, const Grouping *grouping, bool is_fixed) {
    const Group *groups = grouping->groups;
    bool only_forms_rows = true;
    for (int i = 0; i < grouping->count - 1; i++) {
        only_forms_rows &= !merges_axes(inner, &groups[i]);
    }
    AxisOrder order = {.rank = grouping->count};
    int64_t keys[MAX_RANK] = {0};
    for (int i = 0; i < grouping->count; i++) {
        order.axes[i] = i;
        if (is_fixed) {
            keys[i] = -groups[i].outer_axis;
        } else if (!only_forms_rows) {
            keys[i] = group_stride(inner, &groups[i]);
        }
    }
    sort_descending(order.axes, order.rank, keys);
    return order;
}

static Value build_regrouped(Ir *ir, Strided inner, Layout outer, const Grouping *grouping,
                             const AxisOrder *group_order) {
    AxisOrder order = {0};
    for (int i = 0; i < grouping->count; i++) {
        const Group *group = &grouping->groups[group_order->axes[i]];
        for (int axis = group->first; axis < group->end; axis++) {
            order.axes[order.rank++] = axis;
        }
    }
    inner.layout = permute_layout(&inner.layout, &order);

    Layout dense = layout_dense(ir->syms, &inner.layout.shape);
    int end = 0;
    outer.offset = ir_int(ir, 0);
    for (int i = 0; i < grouping->count; i++) {
        const Group *group = &grouping->groups[group_order->axes[i]];
        end += group->end - group->first;
        outer.strides[group->outer_axis] = dense.strides[end - 1];
        outer.offset = sym_add(outer.offset, sym_mul_int(dense.strides[end - 1], group->start));
    }
    return ir_view(ir, strided_build(ir, &inner), &outer);
}

bool regroup_rule(Rewriter *r, const Node *node) {
    Value input = rewriter_value(r, node->inputs[0]);
    Value y = NULL;
    ir_copy_node(r->ir, node, &input, NULL, &y);
    if (!is_primitive(y, PRIMITIVE_VIEW) || !is_primitive(operand(y, 0), PRIMITIVE_VIEW)) {
        return rewriter_replace(r, node, y);
    }
    Value copied = operand(y, 0);
    Strided inner = strided_of(r->ir, copied, copied->shape.rank);
    Layout outer = view_layout(y->node);
    Grouping grouping = {0};
    if (find_groups(r->ir, &outer, &copied->shape, &grouping)) {
        AxisOrder order =
            order_groups(&inner.layout, &grouping, has_fixed_reader(r, node->outputs));
        if (!order_is_identity(&order)) {
            y = build_regrouped(r->ir, inner, outer, &grouping, &order);
        }
    }
    return rewriter_replace(r, node, y);
}
