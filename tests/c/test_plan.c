// A plan stops a step whose operand is not within its buffer, whatever rule or pass was wrong.
#include <string.h>

#include "cpu/cpu.h"
#include "plan/frame.h"
#include "support/fixture.h"

enum { TAKEN = 3, MOST_ELEMENTS = 8 };

static bool give_room(void *room, int index, Array *output, Error *error) {
    (void)index;
    (void)error;
    output->data = room;
    return true;
}

// Negates TAKEN elements from `start` on, which ir_slice() takes on trust, for inputs of each size.
static void expect_outcomes(Ir *ir, int64_t start, int64_t step, int64_t least_size) {
    Value x = fixture_input(ir, TALLOW_FLOAT32, SHAPE(fixture_size(ir, "n")));
    Value part = ir_slice(ir, x, 0, ir_int(ir, start), ir_int(ir, TAKEN), ir_int(ir, step));
    Value y = ir_unary(ir, SCALAR_NEG, part);
    CpuDevice cpu;
    Error error;
    assert_true(cpu_open(&cpu, "auto", 1, &error));
    Frame *frame = frame_create(
        ir->arena, plan_compile(ir, ir_end_graph(ir, &y, 1), &cpu.device, &(Carries){0}));
    Run run = {.values = NEW_ARRAY(ir->arena, int64_t, sym_table_count(ir->syms))};
    float elements[MOST_ELEMENTS] = {0};
    float results[TAKEN];
    // The step stays bound while its input shrinks.
    for (int64_t size = MOST_ELEMENTS; size >= 0; size--) {
        Array input = array_dense(TALLOW_FLOAT32, 1, &size, elements);
        bool done = frame_run(frame, &run, &input, (OutputAllocator){give_room, results}, &error);
        assert_int_equal(done, size >= least_size);
        assert_true(done || strstr(error.message, "outside its memory"));
    }
    frame_release(frame);
}

static void stops_past_the_end(Ir *ir) {
    expect_outcomes(ir, 1, 2, 6);
}

static void goes_backwards_within_bounds(Ir *ir) {
    expect_outcomes(ir, 4, -2, 5);
}

static void stops_before_the_start(Ir *ir) {
    expect_outcomes(ir, 1, -1, MOST_ELEMENTS + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ir_unit_test(stops_past_the_end),
        ir_unit_test(goes_backwards_within_bounds),
        ir_unit_test(stops_before_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
