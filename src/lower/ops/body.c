#include "lower/ops/body.h"

#include "ir/layout.h"
#include "lower/objects.h"

static bool is_constant_view(Ir *ir, Value x) {
    Layout layout;
    return view_source(ir->syms, x, &layout)->node->primitive == PRIMITIVE_CONST;
}

// A body has its own nodes for constants, so that it can fold and pack them.
static Value copy_constant_view(Ir *ir, Value x) {
    Layout layout;
    Value source = view_source(ir->syms, x, &layout);
    int64_t sizes[MAX_RANK];
    shape_is_constant(&source->shape, sizes);
    Value copy =
        ir_blob(ir, source->dtype, source->shape.rank, sizes, source->node->attributes.blob);
    return source == x ? copy : ir_view(ir, copy, &layout);
}

bool append_captures(Lowering *l, Operands *operands) {
    bool known = true;
    for (int i = 0; i < l->node->captures.count; i++) {
        const Binding *binding = scope_find(l->scope, l->node->captures.items[i]);
        if (!binding) {
            continue;
        }
        if (is_poison(binding->value)) {
            known = false;
        } else if (!is_constant_view(l->ir, binding->value)) {
            LIST_PUSH(l->ir->arena, operands, binding->value);
        }
    }
    return known;
}

Scope *open_body(Lowering *l) {
    Ir *ir = l->ir;
    // The captures get a scope of their own, as one branch may define a name that another captures.
    Scope *captured = NEW(ir->arena, Scope);
    captured->driver = l->scope->driver;
    for (int i = 0; i < l->node->captures.count; i++) {
        const Binding *outer = scope_find(l->scope, l->node->captures.items[i]);
        if (!outer) {
            continue;
        }
        Binding *inner = scope_bind(captured, *outer);
        Value x = outer->value;
        if (!is_poison(x)) {
            inner->value = is_constant_view(ir, x) ? copy_constant_view(ir, x) : input_like(ir, x);
        }
    }
    Scope *scope = NEW(ir->arena, Scope);
    *scope = (Scope){.driver = captured->driver, .parent = captured};
    return scope;
}

bool expect_body_arity(Lowering *l, const OnnxGraph *body, int inputs, int outputs) {
    if (body->inputs.count < inputs ||
        (body->inputs.count > inputs && !body->inputs.items[inputs].has_initializer)) {
        ir_fail(l->ir, "the body has %d inputs; expected %d", body->inputs.count, inputs);
    } else if (body->outputs.count < outputs) {
        ir_fail(l->ir, "the body has %d outputs; expected %d", body->outputs.count, outputs);
    }
    return !l->ir->stopped;
}

const Shape *declared_output_shapes(Ir *ir, const OnnxGraph *body) {
    Shape *shapes = NEW_ARRAY(ir->arena, Shape, body->outputs.count);
    for (int i = 0; i < body->outputs.count; i++) {
        shapes[i] = declared_object_type(ir, &body->outputs.items[i]).shape;
    }
    return shapes;
}

bool is_outer_size(Sym size, int sym_count) {
    return sym_newest_symbol(size) < sym_count;
}
