// Scan: a loop with a turn for each element of some sequences.
#include <inttypes.h>

#include "lower/ops/families.h"
#include "lower/ops/repeat.h"

// Before this opset every operand has a batch axis, and the first input gives the lengths.
enum { FIRST_UNBATCHED_OPSET = 9 };

typedef struct Scan {
    const OnnxGraph *body;
    Scope *scope; // of the node
    int state_count;
    int operand_count; // the states, then the sequences
    int result_count;  // the states, then the stacks
} Scan;

// Item `index` of a list that has one for each of `count` sequences, or is absent.
static int64_t setting(Lowering *l, const char *name, int index, int count) {
    const OnnxAttribute *list = find_attribute(l, name);
    if (!list || !expect_entries(l->ir, list->integers.count, count, name)) {
        return 0;
    }
    return list->integers.items[index];
}

static Value in_direction(Lowering *l, Value x, const char *name, int index, int count) {
    Ir *ir = l->ir;
    int64_t direction = setting(l, name, index, count);
    if (direction != 0 && direction != 1) {
        return ir_fail(ir, "%s has the value %" PRId64 "; expected 0 or 1", name, direction);
    }
    Sym length = ir_size(ir, x, 0);
    Sym last = not_negative(ir, sym_add_int(length, -1));
    return direction ? ir_slice(ir, x, 0, last, length, ir_int(ir, -1)) : x;
}

// Gives each sequence its elements along the first axis, in the order of the turns.
static Sym arrange_sequences(Lowering *l, const Scan *scan, Value *sequences) {
    Ir *ir = l->ir;
    const char *name = l->opset < FIRST_UNBATCHED_OPSET ? "directions" : "scan_input_directions";
    int count = scan->operand_count - scan->state_count;
    Sym turns = NULL;
    for (int i = 0; i < count; i++) {
        int axis = ir_axis(ir, setting(l, "scan_input_axes", i, count), sequences[i]->shape.rank);
        sequences[i] = in_direction(l, ir_move_axis(ir, sequences[i], axis, 0), name, i, count);
        Sym length = ir_size(ir, sequences[i], 0);
        turns = turns ? ir_require_equal(ir, turns, length, "sequence lengths differ") : length;
    }
    return turns;
}

static void arrange_stacks(Lowering *l, const Scan *scan, Value *stacks) {
    int count = scan->result_count - scan->state_count;
    for (int i = 0; i < count; i++) {
        if (!is_poison(stacks[i])) {
            Value x = in_direction(l, stacks[i], "scan_output_directions", i, count);
            int axis = ir_axis(l->ir, setting(l, "scan_output_axes", i, count), x->shape.rank);
            stacks[i] = ir_move_axis(l->ir, x, 0, axis);
        }
    }
}

// Lets the body of a loop just begun see what the node captures.
static Scope *open_loop(Lowering *l, Repeat *loop) {
    append_captures(l, &loop->operands);
    return open_body(l);
}

static Value *scan_sequences(Lowering *l, const Scan *scan, Value *operands) {
    Ir *ir = l->ir;
    Sym turns = arrange_sequences(l, scan, operands + scan->state_count);
    Repeat loop = repeat_begin(ir, turns, operands, scan->operand_count, scan->state_count);
    loop.declared = declared_output_shapes(ir, scan->body);
    Scope *scope = open_loop(l, &loop);
    for (int i = 0; i < scan->operand_count; i++) {
        Value x = i < scan->state_count ? loop.inputs[i] : repeat_element(ir, &loop, i);
        scope_bind(scope, (Binding){.name = scan->body->inputs.items[i].name, .value = x});
    }
    report_stop(scan->scope, l->node);
    Value *results = repeat_end(ir, &loop, lower_graph(scope, scan->body), scan->result_count);
    arrange_stacks(l, scan, results + scan->state_count);
    return results;
}

// Scans each of the batch in a turn of an outer loop. Stacks are zero beyond its length.
static Value *scan_batch(Lowering *l, const Scan *scan) {
    Ir *ir = l->ir;
    Sym batch = ir_size(ir, input(l, 1), 0);
    Sym longest = ir_size(ir, input(l, 1 + scan->state_count), 1);
    expect_shape(l, 0, SHAPE(batch));
    for (int i = 0; i < scan->operand_count; i++) {
        ir_require_equal(ir, batch, ir_size(ir, input(l, 1 + i), 0), "batch sizes differ");
    }
    Repeat loop = repeat_begin(ir, batch, l->inputs, l->input_count, 0);
    Lowering inner = *l;
    inner.scope = open_loop(l, &loop);
    Sym length = input(l, 0) ? integer_of(l, repeat_element(ir, &loop, 0)) : longest;
    Value *operands = NEW_ARRAY(ir->arena, Value, scan->operand_count);
    for (int i = 0; i < scan->operand_count; i++) {
        operands[i] = repeat_element(ir, &loop, 1 + i);
        if (i >= scan->state_count) {
            ir_require_equal(ir, longest, ir_size(ir, operands[i], 0), "sequence lengths differ");
            operands[i] = ir_narrow(ir, operands[i], 0, ir_int(ir, 0), length);
        }
    }
    Value *results = scan_sequences(&inner, scan, operands);
    for (int i = scan->state_count; i < scan->result_count; i++) {
        if (!is_poison(results[i])) {
            results[i] = pad_axis(ir, results[i], 0, ir_int(ir, 0), sym_sub(longest, length), 0);
        }
    }
    return repeat_end(ir, &loop, results, scan->result_count);
}

static void lower_scan(Lowering *l) {
    bool is_batched = l->opset < FIRST_UNBATCHED_OPSET;

    Scan scan = {
        .body = find_attribute(l, "body")->graph,
        .scope = l->scope,
        .operand_count = l->input_count - is_batched,
    };
    scan.state_count =
        scan.operand_count - bounded_attribute(l, "num_scan_inputs", 1, scan.operand_count);
    scan.result_count = scan.body->outputs.count;
    if (l->ir->stopped || !expect_body_arity(l, scan.body, scan.operand_count,
                                             (int)max_i64(scan.state_count, l->output_count))) {
        return;
    }
    Value *results = is_batched ? scan_batch(l, &scan) : scan_sequences(l, &scan, l->inputs);
    for (int i = 0; i < l->output_count; i++) {
        output(l, i, results[i]);
    }
}

const Operator SCAN_OPERATORS[] = {
    {"Scan", lower_scan, 0},
    {0},
};
