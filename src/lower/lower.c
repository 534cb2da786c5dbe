// Lowers the model, and each graph in it.
#include "lower/driver.h"

Binding *scope_find(const Scope *scope, const char *name) {
    for (; scope; scope = scope->parent) {
        Binding *binding = table_find_name(&scope->bindings, name);
        if (binding) {
            return binding;
        }
    }
    return NULL;
}

Binding *scope_bind(Scope *scope, Binding binding) {
    Arena *arena = scope->driver->ir->arena;
    Binding *copy = arena_copy(arena, &binding, sizeof binding);
    *table_place_name(arena, &scope->bindings, binding.name) = copy;
    if (scope->is_main && binding.value) {
        LIST_PUSH(arena, &scope->driver->result->values, (NamedValue){binding.name, binding.value});
    }
    return copy;
}

static void bind_weights(Scope *scope, const OnnxGraph *graph) {
    Ir *ir = scope->driver->ir;
    for (int i = 0; i < graph->initializers.count; i++) {
        const OnnxTensor *tensor = &graph->initializers.items[i];
        const Binding *earlier = table_find_name(&scope->bindings, tensor->name);
        if (earlier && earlier->is_weight) {
            report_error(scope->driver, NULL, TALLOW_ERROR_MODEL, "two weights are named \"%s\"",
                         tensor->name);
        }
        if (earlier) {
            continue; // an input overrides it
        }
        scope_bind(scope,
                   (Binding){
                       .name = tensor->name,
                       .value = tensor->unsupported ? ir->poison : tensor_constant(ir, tensor),
                       .is_weight = true,
                       .unsupported = tensor->unsupported,
                   });
        report_stop(scope, NULL);
    }
}

// A name that is defined twice stays with the first to define it.
static void declare_node_outputs(Scope *scope, const OnnxNode *node) {
    for (int i = 0; i < node->outputs.count; i++) {
        const char *name = node->outputs.items[i];
        if (name[0] != '\0' && !table_find_name(&scope->bindings, name)) {
            scope_bind(scope, (Binding){.name = name, .producer = node, .output = i});
        }
    }
}

static Value graph_output(Scope *scope, const char *name) {
    Driver *driver = scope->driver;
    Binding *binding = scope_find(scope, name);
    if (!binding) {
        report_error(driver, NULL, TALLOW_ERROR_MODEL,
                     "output \"%s\" is missing: no node, weight or input has that name", name);
        return driver->ir->poison;
    }
    if (binding->unsupported) {
        report_error(driver, NULL, TALLOW_ERROR_UNSUPPORTED,
                     "output \"%s\" is %s, which is not supported", name, binding->unsupported);
        binding->unsupported = NULL;
    }
    return binding->value;
}

Value *lower_graph(Scope *scope, const OnnxGraph *graph) {
    Ir *ir = scope->driver->ir;
    const Origin *origin = ir->origin;
    ir->origin = NULL;
    bind_weights(scope, graph);
    for (int i = 0; i < graph->nodes.count; i++) {
        declare_node_outputs(scope, &graph->nodes.items[i]);
    }
    const OnnxNode **order = order_nodes(scope, graph);
    scope->driver->depth++;
    for (int i = 0; i < graph->nodes.count; i++) {
        lower_node(scope, order[i]);
    }
    scope->driver->depth--;
    ir->origin = origin;

    Value *outputs = NEW_ARRAY(ir->arena, Value, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        outputs[i] = graph_output(scope, graph->outputs.items[i].name);
    }
    return outputs;
}

void import_opsets(Driver *driver, const OnnxOpsets *opsets) {
    int64_t newest = 0;
    driver->imports = (Table){0};
    for (int i = 0; i < opsets->count; i++) {
        OnnxOpset *opset = &opsets->items[i];
        if (opset->domain[0] == '\0') {
            newest = max_i64(newest, opset->version);
            driver->opset = newest;
            continue;
        }
        const OnnxOpset *earlier = table_find_name(&driver->imports, opset->domain);
        if (!earlier || earlier->version < opset->version) {
            *table_place_name(driver->ir->arena, &driver->imports, opset->domain) = opset;
        }
    }
}

Lowered *lower_model(Ir *ir, const OnnxModel *model, const LowerRequest *request) {
    const OnnxGraph *graph = &model->graph;
    Lowered *result = NEW(ir->arena, Lowered);
    Driver driver = {
        .ir = ir,
        .result = result,
        .arena_start = ir->arena->total,
        .custom = request->custom,
    };
    import_opsets(&driver, &model->opsets);
    index_functions(&driver, model);
    index_operators(&driver);

    Scope scope = {.driver = &driver, .is_main = true};
    ir_begin_graph(ir);
    driver.carrying = request->carries ? ir->graph : NULL;
    lower_inputs(&scope, graph, request);
    Value *outputs = lower_graph(&scope, graph);
    result->graph = ir_end_graph(ir, outputs, graph->outputs.count);

    for (int i = 0; i < graph->outputs.count; i++) {
        LIST_PUSH(ir->arena, &result->outputs,
                  (NamedValue){graph->outputs.items[i].name, outputs[i]});
    }
    for (int i = 0; i < result->diagnostics.count; i++) {
        result->has_error |= result->diagnostics.items[i].severity == TALLOW_SEVERITY_ERROR;
    }
    return result;
}
