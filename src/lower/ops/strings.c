// Operators on strings.
#include "lower/ops/strings.h"

#include "host/lookup.h"
#include "host/regex.h"
#include "host/strings.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"

static Value map_strings(Ir *ir, HostOperation operation, Value x, DType dtype) {
    return host_value(ir, operation, &x, 1, dtype, &x->shape);
}

static Value map_pairs(Ir *ir, HostOperation operation, Value a, Value b, DType dtype) {
    Shape shape = ir_broadcast_shapes(ir, &a->shape, &b->shape);
    const Value inputs[] = {ir_expand(ir, a, &shape), ir_expand(ir, b, &shape)};
    return host_value(ir, operation, inputs, COUNT_OF(inputs), dtype, &shape);
}

Value strings_equal(Ir *ir, Value a, Value b) {
    return map_pairs(ir, (HostOperation){"compare strings", host_compare_strings, NULL}, a, b,
                     TALLOW_BOOL);
}

// One of the four types that are written and read.
static DType written_type(DType dtype) {
    if (dtype_is_float(dtype)) {
        return dtype_widened(dtype);
    }
    return dtype == TALLOW_UINT64 ? dtype : TALLOW_INT64;
}

Value format_numbers(Ir *ir, Value x) {
    if (x->dtype == TALLOW_STRING) {
        return x;
    }
    return map_strings(ir, (HostOperation){"format numbers", host_format_numbers, NULL},
                       ir_cast(ir, x, written_type(x->dtype)), TALLOW_STRING);
}

Value parse_numbers(Ir *ir, Value x, DType dtype) {
    if (x->dtype != TALLOW_STRING) {
        return x;
    }
    return map_strings(ir, (HostOperation){"parse numbers", host_parse_numbers, NULL}, x,
                       dtype == TALLOW_BOOL ? TALLOW_FLOAT64 : written_type(dtype));
}

Value find_keys(Ir *ir, Value keys, Value wanted) {
    const Value inputs[] = {ir_cast(ir, wanted, keys->dtype), keys};
    return host_value(ir, (HostOperation){"find keys", host_find_keys, NULL}, inputs,
                      COUNT_OF(inputs), TALLOW_INT64, &wanted->shape);
}

static void lower_string_concat(Lowering *l) {
    output(l, 0,
           map_pairs(l->ir, (HostOperation){"concat strings", host_concat_strings, NULL},
                     input(l, 0), input(l, 1), TALLOW_STRING));
}

static void lower_string_split(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    if (!expect_rank(l, 0, 0, MAX_RANK - 1)) {
        return;
    }
    bool is_limited = find_attribute(l, "maxsplit") && int_attribute(l, "maxsplit") >= 0;
    StringSplitting *splitting = NEW(ir->arena, StringSplitting);
    splitting->delimiter = string_attribute(l, "delimiter");
    splitting->most_splits = is_limited ? int_attribute(l, "maxsplit") : INT64_MAX;
    OutputType types[] = {{TALLOW_STRING, x->shape}, {TALLOW_INT64, x->shape}};
    types[0].shape.sizes[types[0].shape.rank++] = NULL;
    Value results[COUNT_OF(types)];
    host_outputs(ir, (HostOperation){"split strings", host_split_strings, splitting}, &x, 1, types,
                 COUNT_OF(types), results);
    output(l, 0, results[0]);
    output(l, 1, results[1]);
}

static void lower_regex_full_match(Lowering *l) {
    Ir *ir = l->ir;
    Error error;
    const void *pattern = regex_compile(ir->arena, string_attribute(l, "pattern"), &error);
    if (pattern) {
        output(l, 0,
               map_strings(ir, (HostOperation){"match regex", host_match_regex, pattern},
                           input(l, 0), TALLOW_BOOL));
    } else if (error.status == TALLOW_ERROR_UNSUPPORTED) {
        ir_unsupported(ir, "%s", error.message);
    } else {
        ir_fail(ir, "%s", error.message);
    }
}

// ---- StringNormalizer ----

enum { CASE_KEPT, CASE_LOWER, CASE_UPPER };

static Value in_case(Ir *ir, Value x, int wanted) {
    if (wanted == CASE_KEPT) {
        return x;
    }
    HostFunction *change = wanted == CASE_LOWER ? host_lower_strings : host_upper_strings;
    return map_strings(ir, (HostOperation){"change case", change, NULL}, x, TALLOW_STRING);
}

static Value without_stop_words(Lowering *l, Value words) {
    Ir *ir = l->ir;
    const OnnxAttribute *given = find_attribute(l, "stopwords");
    if (!given || given->strings.count == 0) {
        return words;
    }
    int compared = int_attribute(l, "is_case_sensitive") ? CASE_KEPT : CASE_LOWER;
    Value places = find_keys(ir, in_case(ir, attribute_constant(ir, given), compared),
                             in_case(ir, words, compared));
    Value kept = ir_compact(ir, is_equal_to(ir, places, given->strings.count));
    return ir_gather(ir, words, 0, &kept, 1);
}

// The attribute "locale" is not used: case follows Unicode's rules for no language in particular.
static void lower_string_normalizer(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    expect_rank(l, 0, 1, 2);
    Value words = without_stop_words(l, x->shape.rank == 2 ? ir_squeeze(ir, x, 0) : x);
    words = in_case(ir, words,
                    choice_attribute(l, "case_change_action", CHOICES("NONE", "LOWER", "UPPER")));
    // With no words left, the result is one empty string.
    Sym after = not_negative(ir, sym_sub(ir_int(ir, 1), ir_size(ir, words, 0)));
    words = pad_axis(ir, words, 0, ir_int(ir, 0), after, 0);
    output(l, 0, x->shape.rank == 2 ? ir_unsqueeze(ir, words, 0) : words);
}

const Operator STRING_OPERATORS[] = {
    {"RegexFullMatch", lower_regex_full_match, 0},
    {"StringConcat", lower_string_concat, 0},
    {"StringNormalizer", lower_string_normalizer, 0},
    {"StringSplit", lower_string_split, 0},
    {0},
};
