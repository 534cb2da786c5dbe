// The activations, embeddings and products that ONNX Runtime's optimizers fuse.
#include <string.h>

#include "lower/ops/activation.h"
#include "lower/ops/cell_activations.h"
#include "lower/ops/families.h"

// ---- Activations ----

// The variant is the scalar operation.
static void lower_gelu(Lowering *l) {
    Ir *ir = l->ir;
    Value x = wide_input(l, 0);
    if (input(l, 1) && expect_rank(l, 1, 1, 1)) {
        ir_require_equal(ir, ir_size(ir, x, -1), ir_size(ir, input(l, 1), 0),
                         "the input's last size and the size of the bias differ");
        x = ir_add(ir, x, wide_input(l, 1));
    }
    narrow_output(l, 0, ir_unary(ir, (ScalarOp)l->variant, x));
}

static void lower_quick_gelu(Lowering *l) {
    lower_as(l, "Swish");
}

// ---- Embeddings ----

static Value embedded(Lowering *l, int table, Value indices) {
    expect_rank(l, table, 2, 2);
    return widened(l->ir, ir_gather(l->ir, input(l, table), 0, &indices, 1));
}

static Value plus_embedded(Lowering *l, Value sum, int table, Value indices) {
    Value term = embedded(l, table, indices);
    require_broadcast(l->ir, term, &sum->shape);
    return ir_add(l->ir, sum, term);
}

static void lower_embed_norm(Lowering *l) {
    enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
    enum { Y, LENGTHS, SUM };
    Ir *ir = l->ir;
    expect_rank(l, IDS, 2, 2);
    if (!input(l, SEGMENT_IDS) != !input(l, SEGMENTS)) {
        ir_fail(ir, "segment_ids and segment_embedding must be given together");
        return;
    }
    Value ids = input(l, IDS);
    Value positions = input(l, POSITION_IDS);
    Value sum = embedded(l, WORDS, ids);
    sum =
        plus_embedded(l, sum, POSITIONS, positions ? positions : ir_iota(ir, ir_size(ir, ids, 1)));
    sum = input(l, SEGMENTS) ? plus_embedded(l, sum, SEGMENTS, input(l, SEGMENT_IDS)) : sum;
    Value y = ir_norm(ir, sum, 1U << 2, true, float_attribute(l, "epsilon"), wide_input(l, GAMMA),
                      wide_input(l, BETA));
    output(l, Y, ir_cast(ir, y, input(l, WORDS)->dtype));
    output(l, SUM, ir_cast(ir, sum, input(l, WORDS)->dtype));

    Value mask = input(l, MASK) ? input(l, MASK) : ir_scalar(ir, TALLOW_INT32, 0);
    Value counted = ir_cast(ir, is_equal_to(ir, ir_expand(ir, mask, &ids->shape), 1), TALLOW_INT32);
    output(l, LENGTHS, ir_squeeze(ir, ir_reduce(ir, counted, REDUCE_SUM, 1U << 1), 1));
}

// ---- Products ----

static Value activated(Lowering *l, Value x, const float *parameters, int count) {
    Ir *ir = l->ir;
    const char *name = string_attribute(l, "activation");
    if (name[0] == '\0') {
        return x;
    }
    if (strcmp(name, "Clip") == 0 && count == 2) {
        return at_most(ir, at_least(ir, x, parameters[0]), parameters[1]);
    }
    if (strcmp(name, "Selu") == 0 && count == 2) {
        return times(ir, elu(ir, x, parameters[0]), parameters[1]);
    }
    if (strcmp(name, "HardSwish") == 0) {
        return ir_unary(ir, SCALAR_HARD_SWISH, x);
    }
    Value y = named_activation(ir, name, x, parameters, count);
    return y ? y
             : ir_unsupported(ir, "activation \"%s\" with %d parameters is not supported", name,
                              count);
}

static void lower_fused_conv(Lowering *l) {
    enum { SUMMAND = 3 };
    Ir *ir = l->ir;
    Value y = lower_as(l, "Conv");
    if (input(l, SUMMAND)) {
        require_broadcast(ir, input(l, SUMMAND), &y->shape);
        y = ir_add(ir, y, input(l, SUMMAND));
    }
    const OnnxAttribute *given = find_attribute(l, "activation_params");
    output(l, 0,
           activated(l, y, given ? given->numbers.items : NULL, given ? given->numbers.count : 0));
}

static void lower_fused_gemm(Lowering *l) {
    static const char *const NAMES[] = {"activation_alpha", "activation_beta", "activation_gamma"};
    float parameters[COUNT_OF(NAMES)];
    int count = 0;
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        if (find_attribute(l, NAMES[i])) {
            parameters[count++] = float_attribute(l, NAMES[i]);
        }
    }
    if (count > 0 && !find_attribute(l, NAMES[0])) {
        ir_fail(l->ir, "the activation's second parameter is given without %s", NAMES[0]);
    }
    output(l, 0, activated(l, lower_as(l, "Gemm"), parameters, count));
}

static Value matmul_operand(Lowering *l, int index, const char *batch, const char *transposed) {
    Value x = wide_input(l, index);
    if (int_attribute(l, batch) && expect_rank(l, index, 3, MAX_RANK)) {
        x = ir_move_axis(l->ir, x, 0, -2);
    }
    return int_attribute(l, transposed) && x->shape.rank > 1 ? ir_move_axis(l->ir, x, -1, -2) : x;
}

// The product may be too large for a 16-bit type until alpha scales it.
static void lower_fused_matmul(Lowering *l) {
    DType dtype = input(l, 0)->dtype;
    l->inputs[0] = matmul_operand(l, 0, "transBatchA", "transA");
    l->inputs[1] = matmul_operand(l, 1, "transBatchB", "transB");
    Value y = times(l->ir, lower_as(l, "MatMul"), float_attribute(l, "alpha"));
    output(l, 0, ir_cast(l->ir, y, dtype));
}

const Operator MICROSOFT_FUSED_OPERATORS[] = {
    {MICROSOFT("BiasGelu"), lower_gelu, SCALAR_GELU},
    {MICROSOFT("EmbedLayerNormalization"), lower_embed_norm, 0},
    {MICROSOFT("FastGelu"), lower_gelu, SCALAR_GELU_TANH},
    {MICROSOFT("FusedConv"), lower_fused_conv, 0},
    {MICROSOFT("FusedGemm"), lower_fused_gemm, 0},
    {MICROSOFT("FusedMatMul"), lower_fused_matmul, 0},
    {MICROSOFT("Gelu"), lower_gelu, SCALAR_GELU},
    {MICROSOFT("QuickGelu"), lower_quick_gelu, 0},
    {0},
};
