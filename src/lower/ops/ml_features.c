// The operators of ai.onnx.ml that prepare features: scaling, selecting and encoding.
#include <math.h>

#include "host/lookup.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"
#include "lower/ops/ml.h"

// Input 0 as float32, unless it is float64.
static Value float_input(Lowering *l) {
    Value x = input(l, 0);
    return x->dtype == TALLOW_FLOAT64 ? x : ir_cast(l->ir, x, TALLOW_FLOAT32);
}

// (x - offset) * scale
static void lower_scaler(Lowering *l) {
    Ir *ir = l->ir;
    Value x = float_input(l);
    Value offset = LIST_ATTRIBUTE(l, "offset");
    Value scale = LIST_ATTRIBUTE(l, "scale");
    x = offset ? ir_sub(ir, x, per_column(ir, offset, x, "offset")) : x;
    x = scale ? ir_mul(ir, x, per_column(ir, scale, x, "scale")) : x;
    output(l, 0, ir_cast(ir, x, TALLOW_FLOAT32));
}

// Each row over its norm, unless that is zero.
static void lower_normalizer(Lowering *l) {
    enum { MAX, L1, L2 };
    Ir *ir = l->ir;
    if (!expect_rank(l, 0, 1, 2)) {
        return;
    }
    Value x = float_input(l);
    AxisSet row = 1U << (x->shape.rank - 1);
    int kind = choice_attribute(l, "norm", CHOICES("MAX", "L1", "L2"));
    Value norm = NULL;
    if (kind == MAX) {
        norm = ir_reduce(ir, x, REDUCE_MAX, row);
    } else if (kind == L1) {
        norm = ir_reduce(ir, ir_unary(ir, SCALAR_ABS, x), REDUCE_SUM, row);
    } else {
        norm = ir_unary(ir, SCALAR_SQRT, ir_reduce(ir, raised(ir, x, 2), REDUCE_SUM, row));
    }
    Value y = ir_select(ir, is_equal_to(ir, norm, 0), x, ir_div(ir, x, norm));
    output(l, 0, ir_cast(ir, y, TALLOW_FLOAT32));
}

static void lower_binarizer(Lowering *l) {
    Ir *ir = l->ir;
    Value x = real_input(l, 0);
    narrow_output(l, 0, is_less(ir, ir_scalar_like(ir, x, float_attribute(l, "threshold")), x));
}

static Value is_replaced(Lowering *l, Value x) {
    Ir *ir = l->ir;
    if (!dtype_is_float(x->dtype)) {
        Value replaced = ir_scalar_int(ir, TALLOW_INT64, int_attribute(l, "replaced_value_int64"));
        return ir_binary(ir, SCALAR_EQUAL, ir_cast(ir, x, TALLOW_INT64), replaced);
    }
    float replaced = float_attribute(l, "replaced_value_float");
    return isnan(replaced) ? ir_unary(ir, SCALAR_IS_NAN, x) : is_equal_to(ir, x, replaced);
}

static void lower_imputer(Lowering *l) {
    Value x = input(l, 0);
    const char *name = dtype_is_float(x->dtype) ? "imputed_value_floats" : "imputed_value_int64s";
    Value imputed = per_column(l->ir, REQUIRED_LIST(l, name), x, name);
    output(l, 0, ir_select(l->ir, is_replaced(l, x), imputed, x));
}

// A vector gives a matrix of one row.
static void lower_array_feature_extractor(Lowering *l) {
    Ir *ir = l->ir;
    expect_rank(l, 0, 1, MAX_RANK);
    Value x = input(l, 0);
    Value indices = flattened(ir, input(l, 1));
    x = x->shape.rank == 1 ? ir_unsqueeze(ir, x, 0) : x;
    output(l, 0, ir_gather(ir, x, -1, &indices, 1));
}

// Each input is cut, or padded with zeros, to its listed width.
static void lower_feature_vectorizer(Lowering *l) {
    Ir *ir = l->ir;
    Integers widths = integers_attribute(l, "inputdimensions");
    if (!expect_count(l, widths, l->input_count, "inputdimensions")) {
        return;
    }
    Value *parts = NEW_ARRAY(ir->arena, Value, l->input_count);
    for (int i = 0; i < l->input_count && expect_rank(l, i, 1, MAX_RANK); i++) {
        Value x = ir_cast(ir, input(l, i), TALLOW_FLOAT32);
        x = x->shape.rank == 1 ? ir_unsqueeze(ir, x, 0) : merge_axes(ir, x, 1, x->shape.rank);
        ir_require_size(ir, widths.items[i], "a width is negative or too large");
        parts[i] = resized_axis(ir, x, 1, widths.items[i]);
    }
    output(l, 0, ir->stopped ? ir->poison : ir_concat(ir, parts, l->input_count, 1));
}

// The place of each element of x among the keys, or else their count.
static Value places_among(Ir *ir, Value x, Value keys, bool must_find) {
    Array array;
    if (ir->stopped || !ir_constant_array(keys, &array)) {
        return ir_fail(ir, "the keys are not constant");
    }
    if (x->dtype != keys->dtype) {
        return ir_fail(ir, "X has type %s, but the keys have type %s", dtype_name(x->dtype),
                       dtype_name(keys->dtype));
    }
    HostOperation operation = {"lookup", host_look_up, lookup_create(ir->arena, &array, must_find)};
    return host_value(ir, operation, &x, 1, TALLOW_INT64, &x->shape);
}

static void lower_one_hot_encoder(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    bool is_text = x->dtype == TALLOW_STRING;
    Value categories = REQUIRED_LIST(l, is_text ? "cats_strings" : "cats_int64s");
    x = is_text ? x : ir_cast(ir, x, TALLOW_INT64);
    Value places = places_among(ir, x, categories, !int_attribute(l, "zeros"));
    Value hot = ir_binary(ir, SCALAR_EQUAL, ir_unsqueeze(ir, places, -1),
                          ir_iota(ir, ir_size(ir, categories, 0)));
    output(l, 0, ir_cast(ir, hot, TALLOW_FLOAT32));
}

// What an element that is no key becomes, as a vector of one.
static Value default_value(Lowering *l, DType dtype) {
    Ir *ir = l->ir;
    Value tensor = LIST_ATTRIBUTE(l, "default_tensor");
    if (tensor) {
        expect_length(ir, tensor, 1, "default_tensor");
        return tensor;
    }
    if (dtype == TALLOW_STRING) {
        return strings_constant(ir, CHOICES(string_attribute(l, "default_string")), 1);
    }
    float number = find_attribute(l, "default_float") ? float_attribute(l, "default_float") : -0.0F;
    Value scalar = dtype_is_float(dtype)
                       ? ir_scalar(ir, dtype, number)
                       : ir_scalar_int(ir, dtype, int_attribute(l, "default_int64"));
    return ir_unsqueeze(ir, scalar, 0);
}

static void output_mapped(Lowering *l, Value keys, Value values) {
    Ir *ir = l->ir;
    if (!expect_length(ir, values, list_length(keys), "the list of values")) {
        return;
    }
    Value places = places_among(ir, input(l, 0), keys, false);
    Value choices[] = {values, default_value(l, values->dtype)};
    output(l, 0, ir_gather(ir, ir_concat(ir, choices, COUNT_OF(choices), 0), 0, &places, 1));
}

// Maps in whichever direction starts from the input's type.
static void output_either_way(Lowering *l, Value strings, Value numbers) {
    bool is_text = input(l, 0)->dtype == TALLOW_STRING;
    output_mapped(l, is_text ? strings : numbers, is_text ? numbers : strings);
}

static void lower_category_mapper(Lowering *l) {
    Value strings = REQUIRED_LIST(l, "cats_strings");
    output_either_way(l, strings, REQUIRED_LIST(l, "cats_int64s"));
}

static void lower_label_encoder(Lowering *l) {
    Ir *ir = l->ir;
    if (l->opset == 1) {
        Value classes = REQUIRED_LIST(l, "classes_strings");
        int64_t count = list_length(classes);
        int64_t *numbers = NEW_ARRAY(ir->arena, int64_t, count);
        for (int64_t i = 0; i < count; i++) {
            numbers[i] = i;
        }
        output_either_way(l, classes, ir_constant(ir, TALLOW_INT64, 1, &count, numbers));
        return;
    }
    Value keys = REQUIRED_LIST(l, "keys_tensor", "keys_strings", "keys_int64s", "keys_floats");
    output_mapped(
        l, keys,
        REQUIRED_LIST(l, "values_tensor", "values_strings", "values_int64s", "values_floats"));
}

const Operator ML_FEATURES_OPERATORS[] = {
    {ML("ArrayFeatureExtractor"), lower_array_feature_extractor, 0},
    {ML("Binarizer"), lower_binarizer, 0},
    {ML("CategoryMapper"), lower_category_mapper, 0},
    {ML("FeatureVectorizer"), lower_feature_vectorizer, 0},
    {ML("Imputer"), lower_imputer, 0},
    {ML("LabelEncoder"), lower_label_encoder, 0},
    {ML("Normalizer"), lower_normalizer, 0},
    {ML("OneHotEncoder"), lower_one_hot_encoder, 0},
    {ML("Scaler"), lower_scaler, 0},
    {0},
};
