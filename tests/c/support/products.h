// Graphs of one matmul, conv or attention, for compare_kernels().
#pragma once

#include "support/compare.h"

// Which stages an epilogue has: a bit for each EpilogueInput, and these.
enum { CLAMPS = 1 << EPILOGUE_END };
#define STAGE(input) (1U << (input))

static const unsigned ALL_STAGES = STAGE(EPILOGUE_SCALE) | STAGE(EPILOGUE_BIAS) |
                                   STAGE(EPILOGUE_RESIDUAL) | STAGE(EPILOGUE_GATE) |
                                   STAGE(EPILOGUE_SKIP) | CLAMPS;

typedef struct Ending {
    unsigned stages;
    ScalarOp activation; // SCALAR_LOAD for none
    bool strided;
} Ending;

typedef struct MatmulCase {
    int64_t m, k, n;
    bool transposed; // b is stored as [n, k]
    bool dynamic;    // b is an input
    Ending ending;
} MatmulCase;

typedef struct ConvCase {
    const char *kernel;
    int64_t batch, in, out, groups;
    int64_t sizes[MAX_SPATIAL];
    Window window;
    int64_t before, after;
    bool dynamic; // the weights are an input, and the image is dense
    Ending ending;
    float planted; // unless 0, in one element of the image, which is then dense
} ConvCase;

#define SQUARE(kernel, stride, dilation)         \
    {                                            \
        2, {kernel, kernel}, {stride, stride}, { \
            dilation, dilation                   \
        }                                        \
    }

typedef struct AttentionCase {
    int64_t queries, keys, depth, width;
    int64_t mask_rows; // 0 for no mask
    bool zeroes_nan;
} AttentionCase;

// Gives a product an epilogue, and makes it an output.
void end_with(Trial *trial, Ir *ir, Value product, Ending ending);

// The settings of each are the case of its name.
TrialBuilder build_matmul;
TrialBuilder build_conv;
TrialBuilder build_attention;
