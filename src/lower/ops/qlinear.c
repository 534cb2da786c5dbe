// ONNX Runtime's operators that are a float operator between a dequantization and a quantization.
#include "ir/quantized.h"
#include "lower/ops/activation.h"
#include "lower/ops/families.h"
#include "lower/ops/quantization.h"
#include "lower/ops/window.h"

// A quantized operand is three inputs: its elements, its scale and its zero point.
enum { OPERAND_INPUTS = 3 };

static Value float_input(Lowering *l, int index) {
    return dequantized(l->ir, input(l, index), scalar_quantization(l, index + 1));
}

// The output's scale is input `index`.
static void quantize_output(Lowering *l, Value y, int index, DType dtype) {
    output(l, 0, quantized(l->ir, y, scalar_quantization(l, index), dtype));
}

static void output_like_input(Lowering *l, Value y) {
    quantize_output(l, y, OPERAND_INPUTS, input(l, 0)->dtype);
}

static void lower_binary(Lowering *l) {
    Value a = float_input(l, 0);
    Value y = ir_binary(l->ir, (ScalarOp)l->variant, a, float_input(l, OPERAND_INPUTS));
    quantize_output(l, y, 2 * OPERAND_INPUTS, input(l, 0)->dtype);
}

static void lower_sigmoid(Lowering *l) {
    output_like_input(l, ir_unary(l->ir, SCALAR_SIGMOID, float_input(l, 0)));
}

static void lower_leaky_relu(Lowering *l) {
    output_like_input(l, leaky_relu(l->ir, float_input(l, 0), float_attribute(l, "alpha")));
}

static void lower_softmax(Lowering *l) {
    Ir *ir = l->ir;
    Value x = float_input(l, 0);
    int axis = axis_attribute(l, x->shape.rank);
    Value y = ir_softmax(ir, softmax_rows(ir, x, axis, int_attribute(l, "opset")), axis, false);
    output_like_input(l, ir_reshape(ir, y, &x->shape));
}

enum { WINDOWED, GLOBAL };

static void lower_average_pool(Lowering *l) {
    Ir *ir = l->ir;
    bool is_last = int_attribute(l, "channels_last");
    Value x = is_last ? channels_first(ir, float_input(l, 0)) : float_input(l, 0);
    Value y = lower_on(l, l->variant == GLOBAL ? "GlobalAveragePool" : "AveragePool", &x, 1);
    output_like_input(l, is_last ? channels_last(ir, y) : y);
}

static void lower_where(Lowering *l) {
    enum { CONDITION, IF_TRUE, IF_FALSE = IF_TRUE + OPERAND_INPUTS };
    Value if_true = float_input(l, IF_TRUE);
    Value y = ir_select(l->ir, input(l, CONDITION), if_true, float_input(l, IF_FALSE));
    quantize_output(l, y, IF_FALSE + OPERAND_INPUTS, input(l, IF_TRUE)->dtype);
}

// The schema lets each of a concatenation's inputs have any of three types.
static bool is_operand(const Lowering *l, int index, DType dtype) {
    const DType expected[OPERAND_INPUTS] = {dtype, TALLOW_FLOAT32, dtype};
    for (int i = 0; i < OPERAND_INPUTS; i++) {
        if (!input(l, index + i) || input(l, index + i)->dtype != expected[i]) {
            return false;
        }
    }
    return true;
}

static void lower_concat(Lowering *l) {
    enum { SCALE, ZERO_POINT, FIRST_PART };
    Ir *ir = l->ir;
    DType dtype = input(l, ZERO_POINT)->dtype;
    Quantization joined = scalar_quantization(l, SCALE);
    Value *parts = NEW_ARRAY(ir->arena, Value, l->input_count);
    int count = 0;
    for (int index = FIRST_PART; index < l->input_count; index += OPERAND_INPUTS) {
        if (!is_operand(l, index, dtype)) {
            ir_fail(ir, "part %d must be three inputs: %s elements, an f32 scale and a zero point",
                    count, dtype_name(dtype));
            return;
        }
        Value part = quantized(ir, float_input(l, index), joined, dtype);
        parts[count++] = ir_as_bytes(ir, part, TALLOW_UINT8);
    }
    Value whole = ir_concat(ir, parts, count, axis_attribute(l, parts[0]->shape.rank));
    output(l, 0, ir_as_bytes(ir, whole, dtype));
}

// Weights[directions, depth, gates] as the LSTM operator takes them.
static Value lstm_weights(Lowering *l, int index, int scale) {
    Ir *ir = l->ir;
    expect_rank(l, index, 3, 3);
    Value parameters[2];
    for (int i = 0; i < COUNT_OF(parameters); i++) {
        expect_rank(l, scale + i, 1, 2);
        parameters[i] = ir_unsqueeze(ir, append_axes(ir, input(l, scale + i), 2), 1);
    }
    Quantization quantization = {parameters[0], parameters[1]};
    return ir_move_axis(ir, dequantized(ir, input(l, index), quantization), 1, 2);
}

// Only the weights are quantized here. ONNX Runtime also rounds the input and each state to 8 bits,
// which the operator's definition does not ask for.
static void lower_dynamic_quantize_lstm(Lowering *l) {
    enum { W = 1, R, LSTM_INPUTS = 8, W_SCALE = LSTM_INPUTS, R_SCALE = W_SCALE + 2 };
    Value inputs[LSTM_INPUTS];
    for (int i = 0; i < LSTM_INPUTS; i++) {
        inputs[i] = input(l, i);
    }
    inputs[W] = lstm_weights(l, W, W_SCALE);
    inputs[R] = lstm_weights(l, R, R_SCALE);
    lower_on(l, "LSTM", inputs, LSTM_INPUTS);
}

const Operator QLINEAR_OPERATORS[] = {
    {MICROSOFT("DynamicQuantizeLSTM"), lower_dynamic_quantize_lstm, 0},
    {MICROSOFT("QLinearAdd"), lower_binary, SCALAR_ADD},
    {MICROSOFT("QLinearAveragePool"), lower_average_pool, WINDOWED},
    {MICROSOFT("QLinearConcat"), lower_concat, 0},
    {MICROSOFT("QLinearGlobalAveragePool"), lower_average_pool, GLOBAL},
    {MICROSOFT("QLinearLeakyRelu"), lower_leaky_relu, 0},
    {MICROSOFT("QLinearMul"), lower_binary, SCALAR_MUL},
    {MICROSOFT("QLinearSigmoid"), lower_sigmoid, 0},
    {MICROSOFT("QLinearSoftmax"), lower_softmax, 0},
    {MICROSOFT("QLinearWhere"), lower_where, 0},
    {0},
};
