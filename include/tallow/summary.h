/* What a model holds and costs. It is learned with the shapes, so a faulty model has one too. */
#ifndef TALLOW_SUMMARY_H
#define TALLOW_SUMMARY_H

#include "about.h"
#include "shapes.h"

typedef struct tallow_opset {
    const char *domain; /* "" for the default one */
    int64_t version;
} tallow_opset;

typedef struct tallow_operator_use {
    const char *domain;
    const char *op;
    int64_t nodes;
} tallow_operator_use;

/* The weights of one type: initializers, and tensors in attributes such as a Constant's. */
typedef struct tallow_parameters {
    tallow_dtype dtype;
    int64_t elements;
    int64_t bytes; /* with narrow elements packed; 0 for strings */
} tallow_parameters;

typedef struct tallow_summary {
    tallow_about about;

    /* As a session would describe them. */
    const tallow_value_info *inputs;
    size_t input_count;
    const tallow_value_info *outputs;
    size_t output_count;

    const tallow_opset *opsets;
    size_t opset_count;

    /* These two count subgraphs and each function's body once. The commonest come first. */
    const tallow_operator_use *operators;
    size_t operator_count;
    const tallow_parameters *parameters;
    size_t parameter_type_count;

    /* Two for each multiply-add of products, convolutions, attention and recurrent cells. It is
     * only a lower bound if such work has an open size, lies in an If or a Loop, or may follow a
     * fault. */
    double flops;
    int flops_are_exact;
} tallow_summary;

TALLOW_API const tallow_summary *tallow_report_summary(const tallow_report *report);

#endif
