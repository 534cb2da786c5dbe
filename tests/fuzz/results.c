#include "results.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "target.h"
#include "tensor/array.h"

// Operators that only move, compare or choose floats. Each name is between spaces.
static const char NEVER_ROUND[] =
    " Abs And ArgMax ArgMin Ceil CenterCropPad Clip Compress Concat ConcatFromSequence Constant"
    " ConstantOfShape DepthToSpace Equal Expand EyeLike Flatten Floor Gather GatherElements "
    "GatherND"
    " GlobalMaxPool Greater GreaterOrEqual Hardmax Identity If IsInf IsNaN Less LessOrEqual Loop "
    "Max"
    " MaxPool MaxUnpool Min Neg NonZero Not OneHot Optional OptionalGetElement OptionalHasElement "
    "Or"
    " Pad ReduceMax ReduceMin Relu Reshape ReverseSequence Round Scan SequenceAt SequenceConstruct"
    " SequenceEmpty SequenceErase SequenceInsert SequenceLength SequenceMap Shape Sign Size Slice"
    " SpaceToDepth Split SplitToSequence Squeeze Tile TopK Transpose Trilu Unique Unsqueeze Where"
    " Xor ";

// Those that are exact for integers, and make no floats of them.
static const char KEEP_INTEGERS[] =
    " Add BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CastLike ConvInteger CumSum Div "
    "Einsum"
    " MatMul MatMulInteger Mod Mul Range ReduceL1 ReduceProd ReduceSum ReduceSumSquare"
    " ScatterElements ScatterND Sub Sum ";

static const char DRAW_NUMBERS[] =
    " Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike ";

static bool is_listed(const char *list, const char *op) {
    char word[sizeof NEVER_ROUND];
    snprintf(word, sizeof word, " %s ", op);
    return strstr(list, word) != NULL;
}

static bool may_have_floats(const tallow_report *report) {
    const tallow_summary *summary = tallow_report_summary(report);
    bool found = false;
    for (size_t i = 0; i < tallow_report_value_count(report); i++) {
        DType dtype = tallow_report_value(report, i)->dtype;
        found = found || !dtype || dtype_is_float(dtype);
    }
    for (size_t i = 0; i < summary->parameter_type_count; i++) {
        found = found || dtype_is_float(summary->parameters[i].dtype);
    }
    return found;
}

bool is_exact(const tallow_report *report) {
    const tallow_summary *summary = tallow_report_summary(report);
    bool has_floats = may_have_floats(report);
    for (size_t i = 0; i < summary->operator_count; i++) {
        const char *op = summary->operators[i].op;
        if (!is_listed(NEVER_ROUND, op) && (has_floats || !is_listed(KEEP_INTEGERS, op))) {
            return false;
        }
    }
    return true;
}

static bool has_operator(const tallow_report *report, const char *list) {
    const tallow_summary *summary = tallow_report_summary(report);
    bool found = false;
    for (size_t i = 0; i < summary->operator_count; i++) {
        found = found || is_listed(list, summary->operators[i].op);
    }
    return found;
}

bool is_random(const tallow_report *report) {
    return has_operator(report, DRAW_NUMBERS);
}

bool has_loop(const tallow_report *report) {
    return has_operator(report, " Loop Scan ");
}

static const tallow_value_info *find_value(const tallow_report *report, const char *name) {
    for (size_t i = 0; i < tallow_report_value_count(report); i++) {
        if (strcmp(tallow_report_value(report, i)->name, name) == 0) {
            return tallow_report_value(report, i);
        }
    }
    return NULL;
}

bool keeps_names(const tallow_report *report, const Feeds *feeds) {
    tallow_size named[MOST_FEEDS * MAX_RANK];
    size_t count = 0;
    for (size_t i = 0; i < feeds->count; i++) {
        const tallow_value_info *info = find_value(report, feeds->items[i].name);
        const tallow_tensor *fed = feeds->items[i].tensor;
        for (int axis = 0; info && axis < min_i64(info->rank, tallow_tensor_rank(fed)); axis++) {
            if (info->shape[axis].value < 0) {
                named[count++] =
                    (tallow_size){tallow_tensor_shape(fed)[axis], info->shape[axis].expression};
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (named[i].value != named[j].value &&
                strcmp(named[i].expression, named[j].expression) == 0) {
                return false;
            }
        }
    }
    return true;
}

static void expect_as_described(const tallow_value_info *info, tallow_tensor *output) {
    if (!info || info->kind != TALLOW_KIND_TENSOR ||
        tallow_tensor_kind(output) != TALLOW_KIND_TENSOR) {
        return;
    }
    expect(!info->dtype || info->dtype == tallow_tensor_dtype(output), "the inferred type");
    expect(info->rank < 0 || info->rank == tallow_tensor_rank(output), "the inferred rank");
    for (int axis = 0; axis < info->rank; axis++) {
        int64_t size = info->shape[axis].value;
        expect(size < 0 || size == tallow_tensor_shape(output)[axis], "the inferred size");
    }
}

void expect_as_inferred(const tallow_report *report, const tallow_session *session,
                        tallow_tensor **outputs) {
    for (size_t i = 0; i < tallow_session_output_count(session); i++) {
        expect_as_described(find_value(report, tallow_session_output(session, i)->name),
                            outputs[i]);
    }
}

static void expect_equal_numbers(DType dtype, const void *got, const void *wanted, int64_t count,
                                 double tolerance) {
    double largest = 1;
    for (int64_t i = 0; tolerance > 0 && i < count; i++) {
        largest = fmax(largest, fabs(dtype_get_double(dtype, wanted, i)));
    }
    for (int64_t i = 0; i < count; i++) {
        double a = dtype_get_double(dtype, got, i);
        double b = dtype_get_double(dtype, wanted, i);
        bool is_equal = dtype_is_float(dtype)
                            ? a == b || (isnan(a) && isnan(b))
                            : dtype_get_int(dtype, got, i) == dtype_get_int(dtype, wanted, i);
        if (!is_equal && !(fabs(a - b) < tolerance * largest)) {
            fprintf(stderr, "element %" PRId64 " is %.17g and not %.17g\n", i, a, b);
            expect(false, "the same elements");
        }
    }
}

static void expect_equal_strings(tallow_tensor *got, tallow_tensor *wanted) {
    for (int64_t i = 0; i < tallow_tensor_element_count(got); i++) {
        tallow_string a;
        tallow_string b;
        expect(succeeds(tallow_tensor_string(got, i, &a)) &&
                   succeeds(tallow_tensor_string(wanted, i, &b)) && a.size == b.size &&
                   memcmp(a.bytes, b.bytes, a.size) == 0,
               "the same strings");
    }
}

static void expect_equal_items(tallow_tensor *got, tallow_tensor *wanted, double tolerance) {
    expect(tallow_tensor_item_count(got) == tallow_tensor_item_count(wanted), "the same length");
    for (size_t i = 0; i < tallow_tensor_item_count(got); i++) {
        tallow_tensor *a = NULL;
        tallow_tensor *b = NULL;
        if (succeeds(tallow_tensor_item(got, i, &a)) &&
            succeeds(tallow_tensor_item(wanted, i, &b))) {
            expect_equal(a, b, tolerance);
        }
        tallow_tensor_release(a);
        tallow_tensor_release(b);
    }
}

void expect_equal(tallow_tensor *got, tallow_tensor *wanted, double tolerance) {
    expect(tallow_tensor_kind(got) == tallow_tensor_kind(wanted), "the same kind");
    if (tallow_tensor_kind(got) != TALLOW_KIND_TENSOR) {
        expect_equal_items(got, wanted, tolerance);
        return;
    }
    DType dtype = tallow_tensor_dtype(got);
    expect(dtype == tallow_tensor_dtype(wanted), "the same type");
    expect(tallow_tensor_rank(got) == tallow_tensor_rank(wanted), "the same rank");
    for (int axis = 0; axis < tallow_tensor_rank(got); axis++) {
        expect(tallow_tensor_shape(got)[axis] == tallow_tensor_shape(wanted)[axis],
               "the same shape");
    }
    const void *a = NULL;
    const void *b = NULL;
    if (dtype == TALLOW_STRING) {
        expect_equal_strings(got, wanted);
    } else if (succeeds(tallow_tensor_read(got, &a)) && succeeds(tallow_tensor_read(wanted, &b))) {
        expect_equal_numbers(dtype, a, b, tallow_tensor_element_count(got), tolerance);
    }
}
