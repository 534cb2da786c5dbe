// Measures how far the values of one watched run are from those of another.
#include <math.h>
#include <string.h>

#include "base/memory.h"
#include "session/objects.h"
#include "session/watch.h"

static const double FLOAT32_TOLERANCE = 1e-4;
static const double NARROW_TOLERANCE = 5e-3;

struct tallow_comparison {
    Arena arena;
    LIST(tallow_difference) differences;
    double tolerance;
    bool agrees;
};

// ---- One value ----

// The sums are wide enough for the squares of any float64.
typedef struct Tally {
    tallow_difference *difference;
    long double squared_error;
    long double squared_norm;
    bool label_differs;
} Tally;

static void add_unlike(Tally *tally) {
    tally->squared_error = INFINITY;
    tally->difference->largest = INFINITY;
}

static bool is_label(DType dtype) {
    return !dtype_is_float(dtype) && (dtype == TALLOW_BOOL || dtype_size(dtype) > 1);
}

// Every 64-bit integer is exact in a long double.
static long double number_at(const Array *array, int64_t index) {
    if (dtype_is_float(array->dtype)) {
        return dtype_get_double(array->dtype, array->data, index);
    }
    int64_t number = dtype_get_int(array->dtype, array->data, index);
    return dtype_is_signed(array->dtype) ? (long double)number : (long double)(uint64_t)number;
}

static void add_numbers(Tally *tally, long double expected, long double found) {
    tallow_difference *difference = tally->difference;
    tally->squared_norm += isfinite(expected) ? expected * expected : 0;
    if (expected == found || (isnan(expected) && isnan(found))) {
        return;
    }
    difference->differing++;
    long double gap = fabsl(found - expected);
    if (isfinite(gap)) {
        tally->squared_error += gap * gap;
        difference->largest = fmax(difference->largest, (double)gap);
    } else {
        add_unlike(tally);
    }
}

static void add_strings(Tally *tally, const tallow_string *a, const tallow_string *b) {
    if (!string_equal(a, b)) {
        tally->difference->differing++;
        add_unlike(tally);
    }
}

static bool are_alike(const Object *a, const Object *b) {
    if (!a || !b || a->kind != b->kind) {
        return a == b;
    }
    if (a->kind != TALLOW_KIND_TENSOR) {
        return a->count == b->count;
    }
    return (a->array.dtype == TALLOW_STRING) == (b->array.dtype == TALLOW_STRING) &&
           a->array.rank == b->array.rank &&
           memcmp(a->array.sizes, b->array.sizes, (size_t)a->array.rank * sizeof(int64_t)) == 0;
}

static void add_arrays(Tally *tally, const Array *expected, const Array *found) {
    int64_t count = array_count(expected);
    int64_t differing = tally->difference->differing;
    for (int64_t i = 0; i < count; i++) {
        if (expected->dtype == TALLOW_STRING) {
            add_strings(tally, string_at(expected, i), string_at(found, i));
        } else {
            add_numbers(tally, number_at(expected, i), number_at(found, i));
        }
    }
    tally->difference->count += count;
    tally->label_differs |= is_label(expected->dtype) && tally->difference->differing > differing;
}

// Recurses at most from a sequence to its maps to their tensors.
static void add_objects(Tally *tally, const Object *expected, const Object *found) {
    if (!are_alike(expected, found)) {
        tally->difference->shapes_differ = true;
        add_unlike(tally);
    } else if (expected && expected->kind == TALLOW_KIND_TENSOR) {
        add_arrays(tally, &expected->array, &found->array);
    } else {
        for (int64_t i = 0; expected && i < expected->count; i++) {
            add_objects(tally, expected->items[i], found->items[i]);
        }
    }
}

static bool measure(const Seen *expected, const Seen *found, double tolerance,
                    tallow_difference *difference, Error *error) {
    Object boxes[2];
    const Object *objects[2];
    if (!tensor_as_object(expected->tensor, &boxes[0], &objects[0], error) ||
        !tensor_as_object(found->tensor, &boxes[1], &objects[1], error)) {
        return false;
    }
    Tally tally = {.difference = difference};
    add_objects(&tally, objects[0], objects[1]);
    if (tally.squared_error > 0) {
        difference->error = tally.squared_norm > 0
                                ? (double)sqrtl(tally.squared_error / tally.squared_norm)
                                : INFINITY;
    }
    difference->drifts =
        difference->error > tolerance || tally.label_differs || isinf(tally.squared_error);
    return true;
}

// ---- All of them ----

typedef struct Comparing {
    tallow_comparison *comparison;
    Sightings reference;
    Sightings candidate;
} Comparing;

static bool has_narrow_numbers(const Sightings *sightings) {
    for (int i = 0; i < sightings->values.count; i++) {
        DType dtype = tallow_tensor_dtype(sightings->values.items[i]->tensor);
        if (dtype != TALLOW_UNDEFINED && !is_label(dtype) && dtype_size(dtype) < sizeof(float)) {
            return true;
        }
    }
    return false;
}

static bool list_differences(void *context, Error *error) {
    const Comparing *comparing = context;
    tallow_comparison *comparison = comparing->comparison;
    Arena *arena = &comparison->arena;
    for (int i = 0; i < comparing->reference.values.count; i++) {
        const Seen *expected = comparing->reference.values.items[i];
        const Seen *found = table_find_name(&comparing->candidate.by_name, expected->name);
        tallow_difference difference = {.name = text_format(arena, "%s", expected->name),
                                        .node = text_format(arena, "%s", expected->origin.node),
                                        .op = text_format(arena, "%s", expected->origin.op),
                                        .is_output = expected->is_output};
        if (!measure(expected, found, comparison->tolerance, &difference, error)) {
            return false;
        }
        comparison->agrees &= !(difference.is_output && difference.drifts);
        LIST_PUSH(arena, &comparison->differences, difference);
    }
    return true;
}

static bool have_same_outputs(const tallow_session *a, const tallow_session *b, Error *error) {
    bool same = a->outputs.count == b->outputs.count;
    for (int i = 0; same && i < a->outputs.count; i++) {
        same = strcmp(a->outputs.items[i].name, b->outputs.items[i].name) == 0;
    }
    return same || FAIL(error, TALLOW_ERROR_ARGUMENT,
                        "the sessions' outputs must have the same names, in the same order");
}

// The candidate goes first, since it usually fuses more: the reference then keeps less.
static bool compare(Comparing *comparing, tallow_session *reference, tallow_session *candidate,
                    const tallow_feed *feeds, size_t feed_count, Error *error) {
    if (!session_watch(candidate, feeds, feed_count, NULL, &comparing->candidate, error) ||
        !session_watch(reference, feeds, feed_count, &comparing->candidate, &comparing->reference,
                       error)) {
        return false;
    }
    if (comparing->comparison->tolerance < 0) {
        bool is_narrow = reference->options.precision == PRECISION_FAST ||
                         candidate->options.precision == PRECISION_FAST ||
                         has_narrow_numbers(&comparing->candidate);
        comparing->comparison->tolerance = is_narrow ? NARROW_TOLERANCE : FLOAT32_TOLERANCE;
    }
    return arena_guard(list_differences, comparing, error);
}

static bool check_tolerance(double tolerance, Error *error) {
    return (isfinite(tolerance) && (tolerance >= 0 || tolerance == TALLOW_DEFAULT_TOLERANCE)) ||
           FAIL(error, TALLOW_ERROR_ARGUMENT, "the tolerance must be finite and 0 or more, not %g",
                tolerance);
}

static bool make_comparison(tallow_session *reference, tallow_session *candidate,
                            const tallow_feed *feeds, size_t feed_count, double tolerance,
                            tallow_comparison **comparison, Error *error) {
    Comparing comparing = {.comparison = memory_obtain(sizeof(tallow_comparison), error)};
    if (!comparing.comparison) {
        return false;
    }
    *comparing.comparison = (tallow_comparison){.tolerance = tolerance, .agrees = true};
    bool done = compare(&comparing, reference, candidate, feeds, feed_count, error);
    sightings_release(&comparing.reference);
    sightings_release(&comparing.candidate);
    if (done) {
        *comparison = comparing.comparison;
    } else {
        tallow_comparison_release(comparing.comparison);
    }
    return done;
}

tallow_status tallow_compare(tallow_session *reference, tallow_session *candidate,
                             const tallow_feed *feeds, size_t feed_count, double tolerance,
                             tallow_comparison **comparison) {
    Error *error = api_error();
    if (!api_require(comparison, "comparison")) {
        return api_status(false);
    }
    *comparison = NULL;
    Allowance allowance;
    allowance_enter(&allowance, NULL);
    bool done =
        api_require(reference, "reference") && api_require(candidate, "candidate") &&
        have_same_outputs(reference, candidate, error) && check_tolerance(tolerance, error) &&
        make_comparison(reference, candidate, feeds, feed_count, tolerance, comparison, error);
    allowance_leave(&allowance);
    return api_status(done);
}

void tallow_comparison_release(tallow_comparison *comparison) {
    if (comparison) {
        arena_release(&comparison->arena);
        memory_free(comparison);
    }
}

int tallow_comparison_agrees(const tallow_comparison *comparison) {
    return comparison && comparison->agrees;
}

double tallow_comparison_tolerance(const tallow_comparison *comparison) {
    return comparison ? comparison->tolerance : 0;
}

size_t tallow_comparison_count(const tallow_comparison *comparison) {
    return comparison ? (size_t)comparison->differences.count : 0;
}

const tallow_difference *tallow_comparison_get(const tallow_comparison *comparison, size_t index) {
    return index < tallow_comparison_count(comparison) ? &comparison->differences.items[index]
                                                       : NULL;
}
