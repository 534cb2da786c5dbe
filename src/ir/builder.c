// The builder's state: graphs, faults and checks.
#include "ir/internal.h"

// What computed constants may take before the model's own constants add to it.
enum { FIRST_FOLD_BUDGET = 64 << 20, FIRST_FOLD_WORK = 128 << 20 };

Ir *ir_create(Arena *arena, BlobStore *blobs, IrSettings settings) {
    Ir *ir = NEW(arena, Ir);
    ir->arena = arena;
    ir->blobs = blobs;
    ir->syms = sym_table_create(arena);
    ir->settings = settings;
    ir->fold_budget = FIRST_FOLD_BUDGET;
    ir->fold_work = FIRST_FOLD_WORK;
    ValueInfo *poison = NEW(arena, ValueInfo);
    poison->id = -1;
    poison->dtype = TALLOW_FLOAT32;
    for (int axis = 0; axis < MAX_RANK; axis++) {
        poison->shape.sizes[axis] = ir_int(ir, 1);
    }
    ir->poison = poison;
    return ir;
}

void ir_begin_graph(Ir *ir) {
    IrScope *scope = NEW(ir->arena, IrScope);
    scope->outer = ir->scope;
    scope->graph = NEW(ir->arena, Graph);
    scope->is_main = ir->graph_count++ == 0;
    ir->scope = scope;
    ir->graph = scope->graph;
}

Graph *ir_end_graph(Ir *ir, const Value *outputs, int output_count) {
    Graph *graph = ir->graph;
    for (int i = 0; i < output_count; i++) {
        LIST_PUSH(ir->arena, &graph->outputs, outputs[i]);
    }
    ir->scope = ir->scope->outer;
    ir->graph = ir->scope ? ir->scope->graph : NULL;
    return graph;
}

// ---- Faults ----

bool any_poison(const Value *values, int count) {
    for (int i = 0; i < count; i++) {
        if (is_poison(values[i])) {
            return true;
        }
    }
    return false;
}

bool ir_halts(const Ir *ir, const Value *operands, int count) {
    return ir->stopped || any_poison(operands, count);
}

PRINTF_LIKE(3, 0)
static void stop(Ir *ir, tallow_status status, const char *format, va_list arguments) {
    if (ir->stopped) {
        return;
    }
    Text text = {.arena = ir->arena};
    text_append_list(&text, format, arguments);
    ir->stopped = true;
    ir->fault = text_string(&text);
    ir->fault_status = status;
}

Value ir_fail(Ir *ir, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    stop(ir, TALLOW_ERROR_MODEL, format, arguments);
    va_end(arguments);
    return ir->poison;
}

Value ir_unsupported(Ir *ir, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    stop(ir, TALLOW_ERROR_UNSUPPORTED, format, arguments);
    va_end(arguments);
    return ir->poison;
}

const char *ir_sym_text(Ir *ir, Sym a) {
    Text text = {.arena = ir->arena};
    sym_print(&text, a);
    return text_string(&text);
}

// ---- Checks ----

static void add_check_to(Ir *ir, IrScope *scope, Check check) {
    int id = sym_id(check.truth);
    void **place = table_place(ir->arena, &scope->checks, &id, sizeof id);
    if (!*place) {
        *place = (void *)check.truth;
        LIST_PUSH(ir->arena, &scope->graph->checks, check);
    }
}

static void add_check(Ir *ir, Check check) {
    add_check_to(ir, ir->scope, check);
}

void ir_copy_checks(Ir *ir, const Graph *graph) {
    for (int i = 0; i < graph->checks.count; i++) {
        add_check(ir, graph->checks.items[i]);
    }
}

void ir_require(Ir *ir, Sym truth, const char *message, Sym a, Sym b) {
    if (ir->stopped) {
        return;
    }
    if (!sym_is_constant(truth, NULL)) {
        add_check(
            ir, (Check){.truth = truth, .origin = ir->origin, .message = message, .sizes = {a, b}});
        // A body may never run, but no run of the main graph goes on past a failed check.
        if (ir->scope->is_main) {
            sym_learn(truth);
        }
    } else if (sym_is(truth, 0) && a && b) {
        ir_fail(ir, "%s: %s and %s", message, ir_sym_text(ir, a), ir_sym_text(ir, b));
    } else if (sym_is(truth, 0) && (a || b)) {
        ir_fail(ir, "%s: %s", message, ir_sym_text(ir, a ? a : b));
    } else if (sym_is(truth, 0)) {
        ir_fail(ir, "%s", message);
    }
}

bool is_simpler(Sym a, Sym b) {
    if (sym_complexity(a) != sym_complexity(b)) {
        return sym_complexity(a) < sym_complexity(b);
    }
    return sym_id(a) <= sym_id(b);
}

Sym ir_require_equal(Ir *ir, Sym a, Sym b, const char *message) {
    ir_require(ir, sym_equal(a, b), message, a, b);
    return is_simpler(a, b) ? a : b;
}

Sym ir_require_multiple(Ir *ir, Sym a, Sym b, const char *message) {
    ir_require(ir, sym_equal(sym_mod(a, b), ir_int(ir, 0)), message, a, b);
    return sym_div(a, b);
}

void ir_require_size(Ir *ir, Sym size, const char *message) {
    Sym truth = sym_less_equal(ir_int(ir, 0), size);
    // What follows from other sizes is limited when memory is planned for it.
    if (sym_is_constant(size, NULL) || sym_depends_on_elements(size)) {
        truth = sym_min(truth, sym_less_equal(size, ir_int(ir, SYM_MAX_SIZE)));
    }
    ir_require(ir, truth, message, size, NULL);
}

void ir_require_sizes(Ir *ir, const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        ir_require_size(ir, shape->sizes[axis], "a size is negative or too large");
    }
}

static void add_assumption(Ir *ir, Sym truth) {
    Check check = {.truth = truth,
                   .is_assumption = true,
                   .origin = ir->origin,
                   .message = "the inputs differ from those that were compiled for"};
    add_check(ir, check);
    // What follows from it, such as a size or a fault, outlasts a body that is dropped.
    IrScope *outermost = ir->scope;
    while (outermost->outer) {
        outermost = outermost->outer;
    }
    add_check_to(ir, outermost, check);
}

bool ir_assume(Ir *ir, Sym truth) {
    int64_t value = 1;
    if (sym_is_constant(truth, &value)) {
        return value != 0;
    }
    bool is_refuted = sym_example(truth, &value) && value == 0;
    if (ir->stopped || is_refuted || sym_depends_on_run(truth) || sym_depends_on_elements(truth)) {
        return false;
    }
    add_assumption(ir, truth);
    return true;
}

static bool find_answer(Ir *ir, Sym a, int64_t *value) {
    Questions *questions = &ir->questions;
    if (!questions->answers || questions->is_open) {
        return false;
    }
    int index = 0;
    while (index < questions->answered.count && questions->answered.items[index] != a) {
        index++;
    }
    if (!ir->scope->is_main) {
        questions->from_bodies++;
        ir_unsupported(ir, "an axis or rank that depends on data is not supported in a loop");
    } else if (index == MAX_ANSWERS) {
        ir_unsupported(ir, "more than %d axes or ranks that depend on data are not supported",
                       MAX_ANSWERS);
    } else if (index == questions->answers->count) {
        questions->is_open = true;
        add_check(ir, (Check){.truth = ir_int(ir, 0),
                              .is_assumption = true,
                              .is_question = true,
                              .sizes = {a}});
    } else {
        if (index == questions->answered.count) {
            LIST_PUSH(ir->arena, &questions->answered, a);
        }
        *value = questions->answers->values[index];
        return true;
    }
    return false;
}

int64_t ir_decide(Ir *ir, Sym a) {
    int64_t value = 0;
    if (sym_is_constant(a, &value) || ir->stopped) {
        return value;
    }
    if (sym_depends_on_run(a) ? find_answer(ir, a, &value) : sym_example(a, &value)) {
        // The example may break an earlier check, which is then the fault to report.
        Sym truth = sym_equal(a, ir_int(ir, value));
        add_assumption(ir, sym_is(truth, 0) ? sym_test_equal(a, ir_int(ir, value)) : truth);
    } else {
        ir->stopped = true;
    }
    return value;
}

// ---- Requirements on operands ----

bool ir_require_same_type(Ir *ir, Value a, Value b) {
    if (b && a->dtype != b->dtype) {
        ir_fail(ir, "types differ: %s and %s", dtype_name(a->dtype), dtype_name(b->dtype));
    }
    return !ir->stopped;
}

bool ir_require_float(Ir *ir, Value x) {
    if (!dtype_is_float(x->dtype)) {
        ir_fail(ir, "a floating-point type is needed, not %s", dtype_name(x->dtype));
    }
    return !ir->stopped;
}

bool ir_require_rank(Ir *ir, Value x, int rank, const char *role) {
    if (is_poison(x)) {
        return false;
    }
    if (x->shape.rank != rank) {
        ir_fail(ir, "%s must have rank %d, not %d", role, rank, x->shape.rank);
    }
    return !ir->stopped;
}

bool ir_require_axis_count(Ir *ir, int count) {
    if (count > MAX_RANK) {
        ir_unsupported(ir, "more than %d axes are not supported", MAX_RANK);
    }
    return count <= MAX_RANK;
}

void ir_require_shape(Ir *ir, Value x, const Shape *shape, const char *role) {
    if (!x || !ir_require_rank(ir, x, shape->rank, role)) {
        return;
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        if (x->shape.sizes[axis] != shape->sizes[axis]) {
            const char *message =
                text_format(ir->arena, "the size of %s differs from the size needed", role);
            ir_require_equal(ir, x->shape.sizes[axis], shape->sizes[axis], message);
        }
    }
}
