// Axes, sizes, and the symbols that stand for what is known only in a run.
#include <inttypes.h>

#include "ir/internal.h"

// Each element that is read costs a symbol, and no operator has a use for nearly so many.
enum { MAX_READ_COUNT = 1 << 16 };

Sym ir_int(Ir *ir, int64_t value) {
    return sym_constant(ir->syms, value);
}

int ir_axis(Ir *ir, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank) {
        ir_fail(ir, "axis %" PRId64 " is out of range for rank %d", axis, rank);
        return 0;
    }
    return (int)(axis < 0 ? axis + rank : axis);
}

bool ir_resolve_axis(Ir *ir, Value x, int *axis) {
    if (HALTS(ir, x)) {
        return false;
    }
    *axis = ir_axis(ir, *axis, x->shape.rank);
    return !ir->stopped;
}

Sym ir_size(Ir *ir, Value x, int64_t axis) {
    if (is_poison(x)) {
        return ir_int(ir, 1);
    }
    int place = ir_axis(ir, axis, x->shape.rank);
    return axis >= -x->shape.rank && axis < x->shape.rank ? x->shape.sizes[place] : ir_int(ir, 1);
}

void ir_append_size(Ir *ir, Shape *shape, Sym size) {
    if (ir_require_axis_count(ir, shape->rank + 1)) {
        shape->sizes[shape->rank++] = size;
    }
}

Sym ir_new_symbol(Ir *ir, SymbolKind kind, const char *suffix) {
    const Origin *origin = ir->origin;
    const char *owner = "data";
    if (origin) {
        owner = origin->node && origin->node[0] ? origin->node : origin->op;
    }
    const char *name = text_format(ir->arena, "%.*s_%s", SYM_LONGEST_NAME, owner, suffix);
    return sym_symbol(ir->syms, kind, name, NULL);
}

// Symbols for the elements of x, which a READ node defines.
static const Sym *read_elements(Ir *ir, Value x, int count, SymbolKind kind) {
    ir_add_node(ir, &(NodeSpec){PRIMITIVE_READ, .inputs = &x, .input_count = 1}, NULL);
    Node *read = ir->graph->nodes.items[ir->graph->nodes.count - 1];
    Sym *elements = NEW_ARRAY(ir->arena, Sym, count);
    for (int i = 0; i < count; i++) {
        const char *suffix = kind == SYMBOL_DATA_SIZE ? "count" : text_format(ir->arena, "%d", i);
        elements[i] = ir_new_symbol(ir, kind, suffix);
        ir_define(ir, read, (Definition){elements[i], .is_element = true, .position = i});
    }
    return elements;
}

static const Sym *constant_elements(Ir *ir, const Array *array, int count) {
    Sym *elements = NEW_ARRAY(ir->arena, Sym, count);
    for (int i = 0; i < count; i++) {
        const void *element = array_at(array, element_offset(array, i));
        elements[i] = ir_int(ir, dtype_get_int(array->dtype, element, 0));
    }
    return elements;
}

// Each value's are found once, however many nodes ask.
static const Sym *elements_of(Ir *ir, Value x, int count, SymbolKind kind) {
    const Sym *elements = table_find(&ir->scope->reads, &x->id, sizeof x->id);
    if (!elements) {
        Array array;
        elements = ir_constant_array(x, &array) ? constant_elements(ir, &array, count)
                                                : read_elements(ir, x, count, kind);
        *table_place(ir->arena, &ir->scope->reads, &x->id, sizeof x->id) = (void *)elements;
    }
    return elements;
}

const Sym *ir_contents(Ir *ir, Value x, int *count) {
    const Sym *nothing = ir->poison->shape.sizes;
    *count = 0;
    if (HALTS(ir, x)) {
        return nothing;
    }
    if (dtype_is_float(x->dtype) || x->dtype == TALLOW_STRING) {
        ir_fail(ir, "an integer type is needed, not %s", dtype_name(x->dtype));
    }
    int64_t total = ir_decide(ir, shape_count(ir->syms, &x->shape));
    if (total < 0 || total > MAX_READ_COUNT) {
        ir_unsupported(ir, "a list of %" PRId64 " sizes or axes is not supported", total);
    }
    if (ir->stopped || total == 0) {
        return nothing;
    }
    *count = (int)total;
    return x->contents ? x->contents : elements_of(ir, x, *count, SYMBOL_DATA_ELEMENT);
}

Value ir_compact(Ir *ir, Value mask) {
    if (HALTS(ir, mask) || !ir_require_rank(ir, mask, 1, "the condition")) {
        return ir->poison;
    }
    mask = ir_cast(ir, mask, TALLOW_BOOL);
    const OutputType types[] = {{TALLOW_INT64, mask->shape}, {TALLOW_INT64, {0}}};
    NodeSpec spec = {PRIMITIVE_COMPACT, .inputs = &mask, .input_count = 1, .outputs = types,
                     .output_count = COUNT_OF(types)};
    Value outputs[COUNT_OF(types)];
    ir_add_node(ir, &spec, outputs);
    Value found = outputs[1];
    if (HALTS(ir, found)) {
        return ir->poison;
    }
    const Sym *count =
        found->contents ? found->contents : elements_of(ir, found, 1, SYMBOL_DATA_SIZE);
    return ir_slice(ir, outputs[0], 0, ir_int(ir, 0), count[0], ir_int(ir, 1));
}
