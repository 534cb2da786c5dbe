// Lowers one node: resolves its names, runs its operator's lowering and binds the results.
#include "lower/driver.h"

// A few bytes can ask for much: a node may lower to thousands of primitives, and a loop's body is
// lowered several times. Nothing else bounds them all, and time goes with memory.
enum { MAX_GRAPH_GIB = 1, GIB = 1 << 30 };

static void require_room(const Driver *driver) {
    if (driver->ir->arena->total - driver->arena_start > (size_t)MAX_GRAPH_GIB * GIB) {
        Error error;
        error_set(&error, TALLOW_ERROR_UNSUPPORTED,
                  "models whose graph takes more than %d GiB, besides weights, are not supported",
                  MAX_GRAPH_GIB);
        arena_unwind(&error);
    }
}

// A name's fault is reported by the first node that uses it, and is plain poison after that.
static Value resolve_input(Scope *scope, const char *name) {
    Ir *ir = scope->driver->ir;
    Binding *binding = scope_find(scope, name);
    if (ir->stopped) {
        return ir->poison;
    }
    if (!binding && is_absent_input(scope->driver, name)) {
        return NULL;
    }
    if (!binding) {
        Binding *missing = scope_bind(scope, (Binding){.name = name, .is_missing = true});
        missing->value = ir->poison;
        return ir_fail(ir, "input \"%s\" is missing: no node, weight or input has that name", name);
    }
    if (binding->unsupported) {
        ir_unsupported(ir, "\"%s\" is %s, which is not supported", name, binding->unsupported);
        binding->unsupported = NULL;
    }
    return binding->value;
}

static void check_for_cycle(Scope *scope, const OnnxNames *names) {
    for (int i = 0; i < names->count; i++) {
        const Binding *binding = scope_find(scope, names->items[i]);
        if (binding && !binding->value) {
            ir_fail(scope->driver->ir,
                    "the graph has a cycle: \"%s\" depends on this node's result", binding->name);
        }
    }
}

// The binding that a node's output fills in. NULL if it is unnamed or another has its name.
static Binding *own_binding(const Scope *scope, const OnnxNode *node, int index) {
    Binding *binding = table_find_name(&scope->bindings, node->outputs.items[index]);
    return binding && binding->producer == node && binding->output == index ? binding : NULL;
}

// Returns whether every input is known.
static bool resolve_names(Lowering *l) {
    const OnnxNode *node = l->node;
    check_for_cycle(l->scope, &node->inputs);
    check_for_cycle(l->scope, &node->captures);
    for (int i = 0; i < l->output_count; i++) {
        if (wants_output(l, i) && !own_binding(l->scope, node, i)) {
            ir_fail(l->ir, "output \"%s\" is defined twice", node->outputs.items[i]);
        }
    }
    for (int i = 0; i < node->captures.count; i++) {
        const Binding *binding = scope_find(l->scope, node->captures.items[i]);
        if (binding && binding->unsupported) {
            resolve_input(l->scope, binding->name);
        }
    }
    bool known = true;
    for (int i = 0; i < l->input_count; i++) {
        if (node->inputs.items[i][0] != '\0') {
            l->inputs[i] = resolve_input(l->scope, node->inputs.items[i]);
            known &= !is_poison(l->inputs[i]);
        }
    }
    return known;
}

// For a node that cannot be lowered: what Tallow lacks in its graphs is a fault all the same.
static void report_operators_within(Driver *driver, const OnnxNode *node) {
    for (int i = 0; i < node->attributes.count; i++) {
        const OnnxGraph *graph = node->attributes.items[i].graph;
        for (int j = 0; graph && j < graph->nodes.count; j++) {
            const OnnxNode *inner = &graph->nodes.items[j];
            if (!find_custom(driver, inner) && !find_function(driver, inner)) {
                find_operator(driver, inner);
            }
            // Its operands are not known, so none are listed.
            OnnxNode bare = *inner;
            bare.inputs.count = 0;
            report_stop(&(Scope){.driver = driver}, &bare);
            report_operators_within(driver, inner);
        }
    }
}

static void run_lowering(Lowering *l, const Operator *row) {
    l->variant = row->variant;
    bool outer_has_wrapped = sym_table_swap_wrapped(l->ir->syms, false);
    row->lower(l);
    if (sym_table_swap_wrapped(l->ir->syms, outer_has_wrapped)) {
        ir_fail(l->ir, "a size does not fit in 64 bits");
    }
    for (int i = 0; i < l->output_count; i++) {
        if (wants_output(l, i) && !l->outputs[i]) {
            ir_unsupported(l->ir, "output %d, \"%s\", is not supported", i,
                           l->node->outputs.items[i]);
        }
    }
}

static bool is_within_main(const Scope *scope) {
    while (scope->parent) {
        scope = scope->parent;
    }
    return scope->is_main;
}

static void bind_outputs(Lowering *l, bool known) {
    for (int i = 0; i < l->output_count; i++) {
        Binding *binding = own_binding(l->scope, l->node, i);
        if (!binding) {
            continue;
        }
        binding->value = known ? l->outputs[i] : l->ir->poison;
        if (l->scope->is_main) {
            LIST_PUSH(l->ir->arena, &l->scope->driver->result->values,
                      (NamedValue){binding->name, binding->value});
        }
        if (binding->value && !is_poison(binding->value) && is_within_main(l->scope)) {
            NodeResult result = {binding->name, binding->value, {node_label(l->node), l->node->op}};
            LIST_PUSH(l->ir->arena, &l->scope->driver->result->results, result);
        }
    }
}

void lower_node(Scope *scope, const OnnxNode *node) {
    Driver *driver = scope->driver;
    Ir *ir = driver->ir;
    require_room(driver);
    ir->origin = arena_copy(ir->arena, &(Origin){node_label(node), node->op}, sizeof(Origin));
    Lowering l = {
        .ir = ir,
        .node = node,
        .schema = node_schema(driver, node),
        .opset = node_opset(driver, node),
        .input_count = node->inputs.count,
        .output_count = node->outputs.count,
        .inputs = NEW_ARRAY(ir->arena, Value, node->inputs.count),
        .outputs = NEW_ARRAY(ir->arena, Value, node->outputs.count),
        .scope = scope,
    };
    const CustomOperator *custom = find_custom(driver, node);
    const OnnxFunction *function = custom ? NULL : find_function(driver, node);
    const Operator *row = custom || function ? NULL : find_operator(driver, node);
    bool known = resolve_names(&l);
    if (row && !ir->stopped) {
        validate_node(&l);
    }
    bool runs = (known || function) && !ir->stopped;
    if (runs && custom) {
        custom->lower(&l, custom->context);
    } else if (runs && function) {
        lower_call(&l, function);
    } else if (runs && row) {
        run_lowering(&l, row);
    }
    bool stopped = report_stop(scope, node);
    if (!runs) {
        report_operators_within(driver, node);
    }
    bind_outputs(&l, runs && !stopped);
}
