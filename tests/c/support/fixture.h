// Builds graphs in tests. A test is a function of a builder, listed with ir_unit_test():
//
//     static void adds(Ir *ir) {
//         Value x = fixture_input(ir, TALLOW_FLOAT32, SHAPE(fixture_size(ir, "n"), ir_int(ir, 3)));
//         assert_type(ir, ir_add(ir, x, x), "f32[n, 3]");
//     }
#pragma once

#include "ir/builder.h"
#include "support/testing.h"

typedef struct FixtureTest {
    void (*body)(Ir *ir);
} FixtureTest;

// Calls `body` under an arena guard, with a new builder that has begun a graph. Every setting is
// on, and the body may change them. Everything is freed afterwards.
void fixture_run(void (*body)(Ir *ir));

// For cmocka: `*state` is a FixtureTest.
void fixture_run_test(void **state);

#define ir_unit_test(body)                                    \
    {                                                         \
#body, fixture_run_test, NULL, NULL, &(FixtureTest) { \
            body                                              \
        }                                                     \
    }

// A shape from Syms, and one from numbers.
#define SHAPE(...) ((Shape){COUNT_OF(((const Sym[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SIZES(ir, ...) \
    fixture_shape(ir, COUNT_OF(((const int64_t[]){__VA_ARGS__})), (const int64_t[]){__VA_ARGS__})

Shape fixture_shape(Ir *ir, int rank, const int64_t *sizes);

// A new input size with no example.
Sym fixture_size(Ir *ir, const char *name);

// The graph's next input. It defines each symbol that is one of its sizes, if no input does yet.
Value fixture_input(Ir *ir, DType dtype, Shape shape);

// A constant whose elements are 0, 1, 2 and so on.
Value fixture_counting(Ir *ir, DType dtype, Shape shape);

// An int64 vector of Syms.
#define DIMS(ir, ...) fixture_dims(ir, SHAPE(__VA_ARGS__))
Value fixture_dims(Ir *ir, Shape elements);

// The value of `a` where each of `symbols` has the value at the same place in `values`. False if
// that overflows.
bool fixture_evaluate(Ir *ir, Sym a, const Sym *symbols, const int64_t *values, int count,
                      int64_t *result);

const char *fixture_sym_text(Ir *ir, Sym a);
const char *fixture_type_text(Ir *ir, Value x); // or the fault, if x is poison
const char *fixture_graph_text(Ir *ir, const Graph *graph);

// The builder's fault, or "", after which it is ready to go on.
const char *fixture_take_fault(Ir *ir);

#define assert_sym(ir, a, text) assert_string_equal(fixture_sym_text(ir, a), text)
#define assert_type(ir, x, text) assert_string_equal(fixture_type_text(ir, x), text)
#define assert_graph(ir, graph, text) assert_string_equal(fixture_graph_text(ir, graph), text)
#define assert_fault(ir, text) assert_string_equal(fixture_take_fault(ir), text)

// The next of a repeatable sequence of numbers from `low` to `high`.
int64_t fixture_random(uint64_t *state, int64_t low, int64_t high);
