// Calls of the functions that a model defines. Each call lowers its own copy of the body, in which
// references to the function's attributes have their values.
#include <string.h>

#include "lower/driver.h"

// Calls can multiply a model's size, so the copies may hold only so many nodes, names and
// attributes in all. The depth counts calls and nested graphs alike, and stops recursion.
enum { MAX_EXPANSION = 1 << 22, MAX_DEPTH = 2 * ONNX_MAX_NESTING };

typedef struct FunctionCall {
    Driver *driver;
    const OnnxNode *node;
    Table attributes; // the node's, and the function's defaults
    Table absent;     // the function's inputs that the node leaves out
} FunctionCall;

static const char *function_key(Arena *arena, const char *domain, const char *name,
                                const char *overload) {
    return text_format(arena, "%zu:%s%zu:%s%s", strlen(domain), domain, strlen(name), name,
                       overload);
}

// ---- Measuring ----

typedef struct Measurer {
    const Driver *driver;
    Table sizes; // of the functions that have been met, by address
} Measurer;

static int64_t graph_size(const OnnxGraph *graph) {
    return 1 + (int64_t)graph->inputs.count + graph->outputs.count + graph->initializers.count +
           graph->nodes.count;
}

static int64_t node_size(const OnnxNode *node) {
    return (int64_t)node->inputs.count + node->outputs.count + node->attributes.count;
}

static int64_t measure_graph(Measurer *measurer, const OnnxGraph *graph, bool is_copied, int depth);

// A function that calls itself counts for nothing there, and is refused when it is copied.
static int64_t measure_function(Measurer *measurer, const OnnxFunction *function, int depth) {
    Arena *arena = measurer->driver->ir->arena;
    int64_t *size = table_find(&measurer->sizes, &function, sizeof function);
    if (!size) {
        size = NEW(arena, int64_t);
        *table_place(arena, &measurer->sizes, &function, sizeof function) = size;
        *size = measure_graph(measurer, &function->body, true, depth + 1);
    }
    return *size;
}

// What copying will spend at least, so that a few nested calls are refused before any is made.
static int64_t measure_graph(Measurer *measurer, const OnnxGraph *graph, bool is_copied,
                             int depth) {
    int64_t size = is_copied ? graph_size(graph) : 0;
    for (int i = 0; depth <= MAX_DEPTH && size <= MAX_EXPANSION && i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.items[i];
        const OnnxFunction *function =
            find_custom(measurer->driver, node) ? NULL : find_function(measurer->driver, node);
        size += is_copied ? node_size(node) : 0;
        size += function ? measure_function(measurer, function, depth) : 0;
        for (int j = 0; j < node->attributes.count; j++) {
            const OnnxGraph *inner = node->attributes.items[j].graph;
            size += inner ? measure_graph(measurer, inner, is_copied, depth + 1) : 0;
        }
    }
    return min_i64(size, MAX_EXPANSION + 1);
}

// ---- Finding ----

void index_functions(Driver *driver, const OnnxModel *model) {
    Arena *arena = driver->ir->arena;
    for (int i = 0; i < model->functions.count; i++) {
        OnnxFunction *function = &model->functions.items[i];
        const char *key = function_key(arena, function->domain, function->name, function->overload);
        void **place = table_place_name(arena, &driver->functions, key);
        if (*place) {
            report_error(driver, NULL, TALLOW_ERROR_MODEL,
                         "function %s of domain \"%s\" is defined twice", function->name,
                         function->domain);
        }
        *place = function;
    }
    if (model->functions.count > 0 &&
        measure_graph(&(Measurer){.driver = driver}, &model->graph, false, 0) > MAX_EXPANSION) {
        driver->expansion = MAX_EXPANSION;
    }
}

const OnnxFunction *find_function(const Driver *driver, const OnnxNode *node) {
    if (driver->functions.count == 0) {
        return NULL;
    }
    const char *key = function_key(driver->ir->arena, node->domain, node->op, node->overload);
    return table_find_name(&driver->functions, key);
}

bool is_absent_input(const Driver *driver, const char *name) {
    return driver->call && table_find_name(&driver->call->absent, name);
}

// ---- Copying a body ----

static const OnnxGraph *copy_graph(FunctionCall *call, const OnnxGraph *graph, int depth);

static bool spend(Driver *driver, int64_t amount) {
    driver->expansion += amount;
    if (driver->expansion > MAX_EXPANSION) {
        ir_unsupported(driver->ir,
                       "functions that expand to more than %d nodes and operands are not supported",
                       MAX_EXPANSION);
    }
    return !driver->ir->stopped;
}

static OnnxNode copy_node(FunctionCall *call, const OnnxNode *node, int depth) {
    Arena *arena = call->driver->ir->arena;
    OnnxNode copy = *node;
    copy.name = text_format(arena, "%.*s/%.*s", LONGEST_LABEL, node_label(call->node),
                            LONGEST_LABEL, node_label(node));
    memset(&copy.attributes, 0, sizeof copy.attributes);
    for (int i = 0; i < node->attributes.count; i++) {
        const OnnxAttribute *written = &node->attributes.items[i];
        const OnnxAttribute *value =
            written->reference ? table_find_name(&call->attributes, written->reference) : written;
        if (!value) {
            continue;
        }
        OnnxAttribute attribute = *value;
        attribute.name = written->name;
        attribute.graph = value->graph ? copy_graph(call, value->graph, depth + 1) : NULL;
        LIST_PUSH(arena, &copy.attributes, attribute);
    }
    return copy;
}

static const OnnxGraph *copy_graph(FunctionCall *call, const OnnxGraph *graph, int depth) {
    Ir *ir = call->driver->ir;
    if (depth > MAX_DEPTH) {
        ir_unsupported(ir,
                       "functions that call themselves or nest more than %d deep are not supported",
                       MAX_DEPTH);
        // A function that calls itself twice would otherwise meet this limit on every path.
        call->driver->expansion += MAX_EXPANSION;
    }
    if (!spend(call->driver, graph_size(graph))) {
        return graph;
    }
    OnnxGraph *copy = arena_copy(ir->arena, graph, sizeof *graph);
    copy->nodes.items = NEW_ARRAY(ir->arena, OnnxNode, graph->nodes.count);
    for (int i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.items[i];
        if (!spend(call->driver, node_size(node))) {
            break;
        }
        copy->nodes.items[i] = copy_node(call, node, depth);
    }
    return copy;
}

// ---- Calling ----

static void collect_attributes(FunctionCall *call, const OnnxFunction *function) {
    Ir *ir = call->driver->ir;
    Table declared = {0};
    spend(call->driver,
          (int64_t)function->attributes.count + function->defaults.count + function->opsets.count);
    for (int i = 0; i < function->attributes.count; i++) {
        *table_place_name(ir->arena, &declared, function->attributes.items[i]) = call;
    }
    for (int i = 0; i < function->defaults.count; i++) {
        OnnxAttribute *fallback = &function->defaults.items[i];
        *table_place_name(ir->arena, &declared, fallback->name) = call;
        *table_place_name(ir->arena, &call->attributes, fallback->name) = fallback;
    }
    for (int i = 0; i < call->node->attributes.count; i++) {
        OnnxAttribute *given = &call->node->attributes.items[i];
        if (!table_find_name(&declared, given->name) && strncmp(given->name, "__", 2) != 0) {
            ir_fail(ir, "the function has no attribute \"%s\"", given->name);
        }
        *table_place_name(ir->arena, &call->attributes, given->name) = given;
    }
}

static void check_call(Lowering *l, const OnnxGraph *body) {
    if (l->input_count > body->inputs.count) {
        ir_fail(l->ir, "there are %d inputs; expected at most %d", l->input_count,
                body->inputs.count);
    } else if (l->output_count > body->outputs.count) {
        ir_fail(l->ir, "there are %d outputs; expected at most %d", l->output_count,
                body->outputs.count);
    } else if (l->node->captures.count > 0) {
        ir_unsupported(l->ir,
                       "passing a function a graph that uses \"%s\" from outside is not supported",
                       l->node->captures.items[0]);
    }
}

static const Value *lower_body(Lowering *l, FunctionCall *call, const OnnxFunction *function,
                               const OnnxGraph *body) {
    Driver *driver = call->driver;
    Scope scope = {.driver = driver};
    for (int i = 0; i < body->inputs.count; i++) {
        const char *name = body->inputs.items[i].name;
        if (input(l, i)) {
            scope_bind(&scope, (Binding){.name = name, .value = input(l, i)});
        } else {
            *table_place_name(l->ir->arena, &call->absent, name) = call;
        }
    }
    const Driver outer = *driver;
    const uint64_t path[] = {outer.call_path, (uint64_t)l->node->number};
    driver->call_path = hash_bytes(path, sizeof path);
    driver->call = call;
    driver->first_caller = outer.first_caller ? outer.first_caller : l->node;
    import_opsets(driver, &function->opsets);
    const Value *outputs = lower_graph(&scope, body);
    driver->call = outer.call;
    driver->first_caller = outer.first_caller;
    driver->call_path = outer.call_path;
    driver->opset = outer.opset;
    driver->imports = outer.imports;
    return outputs;
}

void lower_call(Lowering *l, const OnnxFunction *function) {
    Driver *driver = l->scope->driver;
    output_poison(l);
    if (driver->expansion > MAX_EXPANSION && driver->result->has_error) {
        return; // an earlier call has reported that
    }
    FunctionCall call = {.driver = driver, .node = l->node};
    check_call(l, &function->body);
    collect_attributes(&call, function);
    const OnnxGraph *body = copy_graph(&call, &function->body, driver->depth + 1);
    if (l->ir->stopped) {
        driver->result->has_error |= l->ir->fault_status == TALLOW_ERROR_UNSUPPORTED;
        return;
    }
    const Value *outputs = lower_body(l, &call, function, body);
    for (int i = 0; i < l->output_count; i++) {
        output(l, i, outputs[i]);
    }
}
