// Part of the "simplify" pass: rotary positions, x * cos + concat(-high, low) * sin, where low and
// high are the halves of x's rows. With rows split in two, the concatenation is a view whose sign
// can go to the sines, and all that remains is one map.
#include "ir/layout.h"
#include "opt/match.h"
#include "opt/passes.h"

// [..., 2 n] as [..., 2, n].
static Value split_rows(Rewriter *r, Value old) {
    Shape shape = old->shape;
    Sym half = sym_div_int(shape.sizes[shape.rank - 1], 2);
    shape.sizes[shape.rank - 1] = ir_int(r->ir, 2);
    ir_append_size(r->ir, &shape, half);
    return ir_reshape(r->ir, rewriter_value(r, old), &shape);
}

// Whether x is a product that nothing else reads, of operands with rows as long as those of y.
static bool is_product_of_rows(const Rewriter *r, Value x, Value y) {
    bool is = single_op(x) == SCALAR_MUL && has_one_reader(r, x);
    for (int i = 0; is && i < 2; i++) {
        const Shape *shape = &operand(x, i)->shape;
        is = shape->rank > 0 && shape->sizes[shape->rank - 1] == y->shape.sizes[y->shape.rank - 1];
    }
    return is;
}

// For concat(-a, b) of two slices of one value, the new view of a and b as [..., 2, n]; else NULL.
static Value match_half_turn(Rewriter *r, Value x) {
    if (!is_primitive(x, PRIMITIVE_CONCAT) || x->node->input_count != 2 ||
        x->node->attributes.axis != x->shape.rank - 1 || single_op(operand(x, 0)) != SCALAR_NEG) {
        return NULL;
    }
    Ir *ir = r->ir;
    Value a = rewriter_value(r, operand(operand(x, 0), 0));
    Value b = rewriter_value(r, operand(x, 1));
    if (!shape_equal(&a->shape, &b->shape)) {
        return NULL;
    }
    return join_slices(ir, ir_unsqueeze(ir, a, -2), ir_unsqueeze(ir, b, -2), x->shape.rank - 1);
}

bool rotary_rule(Rewriter *r, const Node *node) {
    Ir *ir = r->ir;
    Value y = node->outputs;
    if (single_op(y) != SCALAR_ADD || y->dtype != TALLOW_FLOAT32 || y->shape.rank == MAX_RANK ||
        !is_product_of_rows(r, operand(y, 0), y) || !is_product_of_rows(r, operand(y, 1), y)) {
        return false;
    }
    for (int i = 0; i < 4; i++) {
        Value straight = operand(y, 1 - i / 2);
        Value across = operand(y, i / 2);
        Value swapped = match_half_turn(r, operand(across, i % 2));
        if (swapped) {
            Value signs = ir_constant(ir, TALLOW_FLOAT32, 2, (int64_t[]){2, 1}, (float[]){-1, 1});
            Value sines = ir_mul(ir, split_rows(r, operand(across, 1 - i % 2)), signs);
            Value x = split_rows(r, operand(straight, 0));
            Value along = ir_mul(ir, x, split_rows(r, operand(straight, 1)));
            Value sum = ir_add(ir, along, ir_mul(ir, swapped, sines));
            ir_add_origins(ir, sum, straight->node);
            ir_add_origins(ir, sum, across->node);
            return rewriter_replace(r, node, ir_reshape(ir, sum, &y->shape));
        }
    }
    return false;
}
