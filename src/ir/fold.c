// Computes nodes whose operands are constants, where that neither inflates them nor takes long.
#include <math.h>

#include "ir/internal.h"
#include "ir/quantized.h"

// A result may be as large as half-precision operands become when widened, or else modest.
enum { MAX_GROWTH = 2, MODEST_BYTES = 64 << 10, MODEST_WORK = 1 << 24 };

// A larger product is left to a tuned kernel, which runs it once and keeps the result.
enum { MODEST_PRODUCT = 1 << 20 };

// What is done even when constants are not folded, as in shape inference.
enum { SLIGHT_WORK = 1 << 16 };

// In doubles, which cannot overflow.
typedef struct Cost {
    double stored_bytes; // of the operands, not counting repeats
    double largest_operand;
    double result_bytes;
    double largest_result;
} Cost;

// False unless x is a constant.
static bool count_operand(Value x, Cost *cost) {
    Array array;
    int64_t offset = 0;
    const Blob *blob = ir_constant_layout(x, &array, &offset);
    if (!blob) {
        return false;
    }
    cost->largest_operand = fmax(cost->largest_operand, (double)array_count(&array));
    drop_repeats(&array);
    int64_t bytes = array_count(&array) * (int64_t)dtype_size(x->dtype);
    cost->stored_bytes += (double)min_i64(bytes, (int64_t)blob_size(blob));
    return true;
}

// False unless x has a constant shape.
static bool count_result(Ir *ir, Value x, Cost *cost) {
    int64_t count = 0;
    if (!shape_is_constant(&x->shape, NULL) ||
        !sym_is_constant(shape_count(ir->syms, &x->shape), &count)) {
        return false;
    }
    cost->largest_result = fmax(cost->largest_result, (double)count);
    cost->result_bytes += (double)count * (double)dtype_size(x->dtype);
    return true;
}

// False unless everything about the node is constant.
static bool measure(Ir *ir, const Node *node, Cost *cost) {
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !count_operand(node->inputs[i], cost)) {
            return false;
        }
    }
    for (int i = 0; i < node->param_count; i++) {
        if (!sym_is_constant(node->params[i], NULL)) {
            return false;
        }
    }
    for (int i = 0; i < node->output_count; i++) {
        if (!count_result(ir, &node->outputs[i], cost)) {
            return false;
        }
    }
    return true;
}

// No fewer steps than computing the node takes, to within a small factor.
static double work_of(const Node *node, const Cost *cost) {
    switch (node->primitive) {
    case PRIMITIVE_VIEW:
    case PRIMITIVE_GATHER:
        return cost->largest_result;
    case PRIMITIVE_MATMUL:
    case PRIMITIVE_INTEGER_MATMUL:
    case PRIMITIVE_NARROW_MATMUL: {
        const Shape *a = &node->inputs[0]->shape;
        return cost->largest_result * fmax((double)sym_estimate(a->sizes[a->rank - 1]), 1);
    }
    case PRIMITIVE_CONV:
    case PRIMITIVE_INTEGER_CONV:
    case PRIMITIVE_POOL:
    case PRIMITIVE_BYTE_POOL:
    case PRIMITIVE_RESAMPLE:
    case PRIMITIVE_ATTENTION:
    case PRIMITIVE_RECURRENT:
        return cost->largest_result * fmax(cost->largest_operand, 1);
    default:
        return fmax(cost->largest_result, cost->largest_operand);
    }
}

static bool widens_weights(const Node *node, const Cost *cost) {
    if (node->primitive != PRIMITIVE_MAP || node->outputs[0].shape.rank < 2) {
        return false;
    }
    const Program *program = node->attributes.program;
    ScalarOp op = program->code[program->length - 1].op;
    DType dtype = node->inputs[0]->dtype;
    if (op == SCALAR_CAST) {
        return dtype_is_half(dtype) && cost->largest_result > MOST_WIDENED_WEIGHTS;
    }
    return op == SCALAR_DEQUANTIZE && dtype_size(dtype) == 1 &&
           cost->largest_result > IR_MAX_CONTENTS;
}

static bool is_worth_computing(const Ir *ir, const Node *node, const Cost *cost) {
    if (ir->settings.keeps_weights_narrow && widens_weights(node, cost)) {
        return false;
    }
    double work = work_of(node, cost);
    if (!ir->settings.folds_constants) {
        return cost->largest_result <= IR_MAX_CONTENTS && work <= SLIGHT_WORK;
    }
    // Without a budget, a chain of nodes that each double a constant would fill any memory, and
    // one of nodes that each sum a repeated element would take minutes.
    bool is_affordable = (cost->largest_result <= IR_MAX_CONTENTS ||
                          cost->result_bytes <= (double)ir->fold_budget) &&
                         work <= fmax(SLIGHT_WORK, (double)ir->fold_work);
    double modest = node->primitive == PRIMITIVE_MATMUL ? (double)MODEST_PRODUCT : MODEST_WORK;
    return is_affordable && work <= fmax(modest, MAX_GROWTH * cost->stored_bytes) &&
           cost->result_bytes <= fmax(MODEST_BYTES, MAX_GROWTH * cost->stored_bytes);
}

typedef struct Folding {
    Ir *ir;
    const Node *node;
    Value *outputs;
    bool is_done;
} Folding;

static Call prepare_call(const Node *node, Arena *scratch) {
    int64_t *params = NEW_ARRAY(scratch, int64_t, node->param_count);
    Call call = {.node = node,
                 .inputs = NEW_ARRAY(scratch, Array, node->input_count),
                 .outputs = NEW_ARRAY(scratch, Array, node->output_count),
                 .params = params};
    for (int i = 0; i < node->param_count; i++) {
        (void)sym_is_constant(node->params[i], &params[i]);
    }
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            (void)ir_constant_array(node->inputs[i], &call.inputs[i]);
        }
    }
    for (int i = 0; i < node->output_count; i++) {
        Value output = &node->outputs[i];
        int64_t sizes[MAX_RANK];
        (void)shape_is_constant(&output->shape, sizes);
        Array *array = &call.outputs[i];
        *array = array_dense(output->dtype, output->shape.rank, sizes, NULL);
        array->data = arena_allocate(scratch, (size_t)array_count(array), dtype_size(array->dtype));
    }
    return call;
}

// A node that cannot be computed is left to fail when it is run. Results are copied when they are
// interned, so they are freed at once.
static void compute_in(void *context, Arena *scratch) {
    Folding *folding = context;
    Ir *ir = folding->ir;
    Call call = prepare_call(folding->node, scratch);
    Error error;
    folding->is_done = ir->settings.evaluate(&call, &error);
    for (int i = 0; folding->is_done && i < call.node->output_count; i++) {
        const Array *result = &call.outputs[i];
        int64_t bytes = array_count(result) * (int64_t)dtype_size(result->dtype);
        Blob *blob = blob_intern(ir->blobs, result->data, (size_t)bytes);
        ir->fold_budget -= bytes;
        folding->outputs[i] =
            ir_constant_node(ir, result->dtype, &call.node->outputs[i].shape, blob);
    }
}

static bool compute(Ir *ir, const Node *node, const Cost *cost, Value *outputs) {
    if (!ir->settings.evaluate || !is_worth_computing(ir, node, cost)) {
        return false;
    }
    ir->fold_work -= (int64_t)work_of(node, cost);
    Folding folding = {.ir = ir, .node = node, .outputs = outputs};
    arena_with_scratch(compute_in, &folding);
    return folding.is_done;
}

// The kernel of a view needs its operand to be dense.
static bool is_view_of_constant(const Node *node) {
    return node->primitive == PRIMITIVE_VIEW && node->inputs[0]->node->primitive == PRIMITIVE_CONST;
}

bool ir_fold(Ir *ir, const Node *node, Value *outputs) {
    Cost cost = {0};
    switch (node->primitive) {
    case PRIMITIVE_CONST:
    case PRIMITIVE_DIMS:
    case PRIMITIVE_HOST:
        return false;
    case PRIMITIVE_VIEW:
        return is_view_of_constant(node) && measure(ir, node, &cost) &&
               cost.largest_result <= IR_MAX_CONTENTS && compute(ir, node, &cost, outputs);
    default:
        return measure(ir, node, &cost) && compute(ir, node, &cost, outputs);
    }
}

Value ir_materialize(Ir *ir, Value x) {
    Cost cost = {0};
    Value constant = x;
    if (is_view_of_constant(x->node) && count_operand(x, &cost) && count_result(ir, x, &cost)) {
        (void)compute(ir, x->node, &cost, &constant);
    }
    return constant;
}
