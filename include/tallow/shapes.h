/* Shape inference. */
#ifndef TALLOW_SHAPES_H
#define TALLOW_SHAPES_H

#include "model.h"

/* The type and shape of each value of a model, and what is wrong with it. */
typedef struct tallow_report tallow_report;

/* The shape to assume for one input. */
typedef struct tallow_input_shape {
    const char *name;
    int rank;
    const int64_t *shape;
} tallow_input_shape;

typedef enum tallow_severity {
    TALLOW_SEVERITY_ERROR,   /* the model cannot run */
    TALLOW_SEVERITY_WARNING, /* it can, but a shape is unknown or a branch would fail if taken */
} tallow_severity;

/* One root fault. Nodes that only follow from a fault get none. */
typedef struct tallow_diagnostic {
    tallow_severity severity;
    const char
        *node; /* the node's name, else that of its first output; "" if no node is at fault */
    const char *op;
    const char *message;  /* the cause, then a line for each operand and where it came from */
    tallow_status status; /* of an error: its kind, such as TALLOW_ERROR_UNSUPPORTED */
} tallow_diagnostic;

/* Infers shapes without running the model. Inputs left out of `shapes` keep their declared ones,
 * in which one name is one size. Expressions need not hold for empty axes; see docs/python.md.
 * Faults in the graph are diagnostics, not a failure of this call. Of the options, only custom
 * operators and the memory budget matter. */
TALLOW_API tallow_status tallow_infer_shapes(tallow_source source, const tallow_options *options,
                                             const tallow_input_shape *shapes, size_t shape_count,
                                             tallow_report **report);
TALLOW_API void tallow_report_release(tallow_report *report);

/* The main graph's inputs, weights and node outputs, each after those it is computed from. */
TALLOW_API size_t tallow_report_value_count(const tallow_report *report);
TALLOW_API const tallow_value_info *tallow_report_value(const tallow_report *report, size_t index);

TALLOW_API size_t tallow_report_diagnostic_count(const tallow_report *report);
TALLOW_API const tallow_diagnostic *tallow_report_diagnostic(const tallow_report *report,
                                                             size_t index);

#endif
