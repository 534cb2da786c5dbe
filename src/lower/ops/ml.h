// The steps that the operators of ai.onnx.ml share.
#pragma once

#include "lower/lowering.h"

// An input as [rows, features]. A vector is one row.
Value rows_input(Lowering *l, int index);

// The first of these attributes that is given and not empty, as a vector. NULL if there is none.
// `names` ends with NULL.
Value first_list(Lowering *l, const char *const *names);
#define LIST_ATTRIBUTE(l, ...) first_list(l, CHOICES(__VA_ARGS__))

// The same, but its absence is a fault.
Value required_list(Lowering *l, const char *const *names);
#define REQUIRED_LIST(l, ...) required_list(l, CHOICES(__VA_ARGS__))

// The number of elements of such a vector, which may be NULL or poison.
int64_t list_length(Value list);

// Whether a list has `count` elements. If not, that is a fault.
bool expect_length(Ir *ir, Value list, int64_t count, const char *name);

// A vector with one element, or one for each along x's last axis, in x's type.
Value per_column(Ir *ir, Value list, Value x, const char *name);

// x w', for a list that holds `count` rows with as many features as x's.
Value project(Ir *ir, Value x, Value list, int64_t count, Value bias);

// Numbered as TreeEnsemble numbers them.
typedef enum Transform {
    TRANSFORM_NONE,
    TRANSFORM_SOFTMAX,
    TRANSFORM_LOGISTIC,
    TRANSFORM_SOFTMAX_ZERO,
    TRANSFORM_PROBIT,
    TRANSFORM_COUNT,
} Transform;

// The attribute "post_transform", where that is a string.
Transform transform_attribute(Lowering *l);

// Of scores [rows, columns].
Value transformed(Ir *ir, Value scores, Transform transform);

// The scores [rows, 2] of two classes, from those [rows, 1] of the second. They add up to `total`.
Value both_classes(Ir *ir, Value second, double total);

// Gives a classifier its outputs: the label of each row's greatest merit, and the transformed
// scores.
void output_classes(Lowering *l, Value labels, Value merits, Value scores);
