#include "ir/primitives.h"

const char *primitive_name(Primitive primitive) {
    static const char *const names[PRIMITIVE_COUNT] = {
        [PRIMITIVE_INPUT] = "input",
        [PRIMITIVE_CONST] = "const",
        [PRIMITIVE_DIMS] = "dims",
        [PRIMITIVE_IOTA] = "iota",
        [PRIMITIVE_RANDOM] = "random",
        [PRIMITIVE_READ] = "read",
        [PRIMITIVE_VIEW] = "view",
        [PRIMITIVE_CONCAT] = "concat",
        [PRIMITIVE_PAD] = "pad",
        [PRIMITIVE_GATHER] = "gather",
        [PRIMITIVE_SCATTER] = "scatter",
        [PRIMITIVE_MAP] = "map",
        [PRIMITIVE_REDUCE] = "reduce",
        [PRIMITIVE_SCAN] = "scan",
        [PRIMITIVE_SORT] = "sort",
        [PRIMITIVE_COMPACT] = "compact",
        [PRIMITIVE_MATMUL] = "matmul",
        [PRIMITIVE_CONV] = "conv",
        [PRIMITIVE_POOL] = "pool",
        [PRIMITIVE_RESAMPLE] = "resample",
        [PRIMITIVE_SOFTMAX] = "softmax",
        [PRIMITIVE_NORM] = "norm",
        [PRIMITIVE_ATTENTION] = "attention",
        [PRIMITIVE_RECURRENT] = "recurrent",
        [PRIMITIVE_INTEGER_MATMUL] = "integer matmul",
        [PRIMITIVE_INTEGER_CONV] = "integer conv",
        [PRIMITIVE_NARROW_MATMUL] = "narrow matmul",
        [PRIMITIVE_BYTE_POOL] = "byte pool",
        [PRIMITIVE_IF] = "if",
        [PRIMITIVE_LOOP] = "loop",
        [PRIMITIVE_HOST] = "host",
    };
    return names[primitive];
}

bool is_convolution(Primitive primitive) {
    return primitive == PRIMITIVE_CONV || primitive == PRIMITIVE_INTEGER_CONV;
}

bool has_epilogue(Primitive primitive) {
    return is_convolution(primitive) || primitive == PRIMITIVE_MATMUL ||
           primitive == PRIMITIVE_INTEGER_MATMUL || primitive == PRIMITIVE_NARROW_MATMUL;
}

int cell_gate_count(Cell cell) {
    static const int COUNTS[] = {[CELL_RNN] = 1, [CELL_GRU] = GRU_GATES, [CELL_LSTM] = LSTM_GATES};
    return COUNTS[cell];
}
