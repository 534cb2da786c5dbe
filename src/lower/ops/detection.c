// Operators that work on boxes.
#include "host/suppression.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"

// From centres and sizes.
static Value corners_of(Ir *ir, Value boxes) {
    static const double HALF = 0.5;
    Sym two = ir_int(ir, 2);
    Value center = ir_narrow(ir, boxes, -1, ir_int(ir, 0), two);
    Value reach = times(ir, ir_narrow(ir, boxes, -1, two, two), HALF);
    Value corners[] = {ir_sub(ir, center, reach), ir_add(ir, center, reach)};
    return ir_concat(ir, corners, COUNT_OF(corners), -1);
}

static Value scalar_or_zero(Lowering *l, int index, DType dtype) {
    return input(l, index) ? scalar_input(l, index) : ir_scalar(l->ir, dtype, 0);
}

static void lower_non_max_suppression(Lowering *l) {
    Ir *ir = l->ir;
    Value boxes = input(l, SUPPRESSION_BOXES);
    Value scores = input(l, SUPPRESSION_SCORES);
    expect_rank(l, SUPPRESSION_BOXES, 3, 3);
    expect_rank(l, SUPPRESSION_SCORES, 3, 3);
    ir_require_equal(ir, ir_size(ir, boxes, 0), ir_size(ir, scores, 0), "batch sizes differ");
    ir_require_equal(ir, ir_size(ir, boxes, 1), ir_size(ir, scores, 2), "box counts differ");
    ir_require_equal(ir, ir_size(ir, boxes, 2), ir_int(ir, BOX_COORDINATES),
                     "a box has the wrong number of coordinates");
    Value inputs[SUPPRESSION_END] = {
        [SUPPRESSION_BOXES] = flag_attribute(l, "center_point_box") ? corners_of(ir, boxes) : boxes,
        [SUPPRESSION_SCORES] = scores,
        [SUPPRESSION_LIMIT] = scalar_or_zero(l, SUPPRESSION_LIMIT, TALLOW_INT64),
        [SUPPRESSION_MAX_OVERLAP] = scalar_or_zero(l, SUPPRESSION_MAX_OVERLAP, TALLOW_FLOAT32),
        [SUPPRESSION_MIN_SCORE] = scalar_input(l, SUPPRESSION_MIN_SCORE),
    };
    HostOperation operation = {"non-max suppression", host_suppress_non_maxima, NULL};
    output(l, 0,
           host_value(ir, operation, inputs, SUPPRESSION_END, TALLOW_INT64,
                      SHAPE(NULL, ir_int(ir, SELECTION_COORDINATES))));
}

const Operator DETECTION_OPERATORS[] = {
    {"NonMaxSuppression", lower_non_max_suppression, 0},
    {0},
};
