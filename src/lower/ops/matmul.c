// Matrix products.
#include "ir/layout.h"
#include "lower/ops/families.h"

// As in NumPy, a vector stands for a row on the left and a column on the right.
static Value multiply(Ir *ir, Value a, Value b, Value bias) {
    bool is_row = a->shape.rank == 1;
    bool is_column = b->shape.rank == 1;
    Value y = ir_matmul(ir, is_row ? ir_unsqueeze(ir, a, 0) : a,
                        is_column ? ir_unsqueeze(ir, b, 1) : b, bias);
    y = is_row ? ir_squeeze(ir, y, -2) : y;
    return is_column ? ir_squeeze(ir, y, -1) : y;
}

static void lower_matmul(Lowering *l) {
    expect_rank(l, 0, 1, MAX_RANK);
    expect_rank(l, 1, 1, MAX_RANK);
    output(l, 0, multiply(l->ir, input(l, 0), input(l, 1), NULL));
}

static Value gemm_operand(Lowering *l, int index, const char *transposed) {
    Value x = wide_input(l, index);
    return int_attribute(l, transposed) && x->shape.rank > 1 ? ir_move_axis(l->ir, x, -1, -2) : x;
}

// Whether c has one element for each column of the product, and no more axes than it.
static bool is_bias(Ir *ir, Value c, Value a, Value b) {
    return c->shape.rank >= 1 && c->shape.rank <= a->shape.rank &&
           ir_size(ir, c, -1) == ir_size(ir, b, -1) &&
           sym_is(shape_span(ir->syms, &c->shape, 0, c->shape.rank - 1), 1);
}

// alpha * a b + beta * c
static void lower_gemm(Lowering *l) {
    enum { FIRST_ANY_RANK_OPSET = 29 };
    Ir *ir = l->ir;
    bool any_rank = l->opset >= FIRST_ANY_RANK_OPSET;
    expect_rank(l, 0, any_rank ? 1 : 2, any_rank ? MAX_RANK : 2);
    expect_rank(l, 1, 2, 2);
    double alpha = float_attribute(l, "alpha");
    double beta = float_attribute(l, "beta");
    Value a = gemm_operand(l, 0, "transA");
    Value b = gemm_operand(l, 1, "transB");
    Value c = beta == 0 ? NULL : wide_input(l, 2);
    bool scales = alpha != 1 || (c && beta != 1);
    if (c && !scales && is_bias(ir, c, a, b)) {
        narrow_output(l, 0, multiply(ir, a, b, flattened(ir, c)));
        return;
    }
    DType dtype = scales && !dtype_is_float(a->dtype) ? TALLOW_FLOAT64 : a->dtype;
    Value y = times(ir, ir_cast(ir, multiply(ir, a, b, NULL), dtype), alpha);
    if (c) {
        require_broadcast(ir, c, &y->shape);
        y = ir_add(ir, y, times(ir, ir_cast(ir, c, dtype), beta));
    }
    narrow_output(l, 0, y);
}

const Operator MATMUL_OPERATORS[] = {
    {"Gemm", lower_gemm, 0},
    {"MatMul", lower_matmul, 0},
    {0},
};
