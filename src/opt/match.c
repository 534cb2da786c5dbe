#include "opt/match.h"

#include <math.h>
#include <string.h>

#include "ir/layout.h"

enum { MAX_UNIFORM_BYTES = 16384 };

static const double CONSTANT_TOLERANCE = 2e-6;

ScalarOp single_op(Value x) {
    const Node *node = x->node;
    if (!is_primitive(x, PRIMITIVE_MAP)) {
        return SCALAR_OP_COUNT;
    }
    const Program *program = node->attributes.program;
    const Instruction *last = &program->code[program->length - 1];
    int arity = scalar_op_info(last->op)->arity;
    if (node->input_count != arity || program->length != arity + 1) {
        return SCALAR_OP_COUNT;
    }
    for (int i = 0; i < arity; i++) {
        const Instruction *load = &program->code[i];
        if (load->op != SCALAR_LOAD || load->operands[0] != i || last->operands[i] != i) {
            return SCALAR_OP_COUNT;
        }
    }
    return last->op;
}

bool is_product(const Node *node) {
    return has_epilogue(node->primitive) || node->primitive == PRIMITIVE_ATTENTION;
}

bool is_constant(Value x) {
    return underlying_constant(x) != NULL;
}

bool is_stored(Value x) {
    Array array;
    int64_t offset = 0;
    return x && ir_constant_layout(x, &array, &offset);
}

// The stored bytes of a uniform value's element, aligned.
static bool read_uniform(Value x, Scalar *stored) {
    if (!is_constant(x)) {
        return false;
    }
    Blob *blob = underlying_constant(x)->node->attributes.blob;
    size_t size = blob_size(blob);
    size_t width = dtype_size(x->dtype);
    if (size == 0 || size > MAX_UNIFORM_BYTES) {
        return false;
    }
    const char *bytes = blob_bytes(blob);
    memcpy(stored, bytes, width);
    return memcmp(bytes, bytes + width, size - width) == 0;
}

bool is_own_rounding(const Node *node) {
    if (node->output_count != 1 || !dtype_is_half(node->outputs[0].dtype) ||
        single_op(node->outputs) != SCALAR_CAST || node->inputs[0]->dtype != TALLOW_FLOAT32) {
        return false;
    }
    const Node *source = node->inputs[0]->node;
    for (int i = 0; i < node->origins.count; i++) {
        if (i >= source->origins.count || node->origins.items[i] != source->origins.items[i]) {
            return false;
        }
    }
    return node->origins.count > 0;
}

Value match_widened_halves(Ir *ir, Value x) {
    Layout layout;
    Value cast = view_source(ir->syms, x, &layout);
    bool widens = x->dtype == TALLOW_FLOAT32 && single_op(cast) == SCALAR_CAST &&
                  dtype_is_half(operand(cast, 0)->dtype);
    return widens ? ir_view(ir, operand(cast, 0), &layout) : NULL;
}

bool match_uniform_scalar(Value x, Scalar *element) {
    Scalar stored;
    if (!read_uniform(x, &stored)) {
        return false;
    }
    *element = (Scalar){0};
    dtype_load(x->dtype, &stored, 1, 1, element);
    return true;
}

bool match_uniform(Value x, double *element) {
    Scalar stored;
    if (!read_uniform(x, &stored)) {
        return false;
    }
    *element = dtype_get_double(x->dtype, &stored, 0);
    return true;
}

bool is_uniform(Value x, double number) {
    double element = 0;
    return match_uniform(x, &element) && element == number;
}

bool is_close(double a, double b) {
    return fabs(a - b) <= CONSTANT_TOLERANCE * fabs(b);
}

// One step as a function of the operand that is not the number.
static bool step_coefficients(ScalarOp op, double number, bool number_is_first, Affine *step) {
    switch (op) {
    case SCALAR_ADD:
        step->offset = number;
        return true;
    case SCALAR_SUB:
        step->scale = number_is_first ? -1 : 1;
        step->offset = number_is_first ? number : -number;
        return true;
    case SCALAR_MUL:
        step->scale = number;
        return number != 0;
    case SCALAR_DIV:
        step->scale = 1 / number;
        return !number_is_first && number != 0;
    default:
        return false;
    }
}

bool affine_peel(Affine *affine) {
    Value x = affine->core;
    ScalarOp op = single_op(x);
    if (op == SCALAR_OP_COUNT || x->node->input_count != 2) {
        return false;
    }
    for (int side = 0; side < 2; side++) {
        Affine step = affine_identity(operand(x, side));
        double number = 0;
        if (match_uniform(operand(x, 1 - side), &number) && isfinite(number) &&
            shape_equal(&step.core->shape, &x->shape) &&
            step_coefficients(op, number, side == 1, &step)) {
            affine->core = step.core;
            affine->offset += affine->scale * step.offset;
            affine->scale *= step.scale;
            return true;
        }
    }
    return false;
}

static Affine peel_private(const Rewriter *r, Value x, bool allows_offset) {
    Affine affine = affine_identity(x);
    for (int i = 0; i < MAX_PEELED_STEPS && has_one_reader(r, affine.core); i++) {
        Affine next = affine;
        if (!affine_peel(&next) || (next.offset != 0 && !allows_offset)) {
            break;
        }
        affine = next;
    }
    return affine;
}

Affine peel_private_steps(const Rewriter *r, Value x) {
    return peel_private(r, x, true);
}

Affine peel_private_scales(const Rewriter *r, Value x) {
    return peel_private(r, x, false);
}

bool match_with_uniform(Value x, ScalarOp op, Value *other, double *number) {
    if (single_op(x) != op) {
        return false;
    }
    for (int side = 0; side < 2; side++) {
        if (match_uniform(operand(x, 1 - side), number)) {
            *other = operand(x, side);
            return true;
        }
    }
    return false;
}
