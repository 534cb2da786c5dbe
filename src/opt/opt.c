#include "opt/opt.h"

#include <string.h>

#include "opt/passes.h"
#include "ref/ref.h"

// Rebuilding a graph costs more than matching in it, so passes that do not need each other's
// results share a sweep.
typedef enum Stage {
    STAGE_NONE = -1, // not a rule
    STAGE_QUANTIZED,
    STAGE_HALVES,
    STAGE_RECOGNISE,
    STAGE_LAYOUT,
    STAGE_EPILOGUES,
    STAGE_SIBLINGS,
    STAGE_ELEMENTWISE,
    STAGE_COUNT,
} Stage;

typedef struct Pass {
    const char *name;
    Stage stage;
    Rule *rule;
    Planner *planner; // a pass with one has its stage to itself
} Pass;

enum { PASS_CONSTANTS, PASS_SHAPES, PASS_CSE, PASS_DEAD_CODE, PASS_QUANTIZED };

// A pass's bit in a PassSet is its place here.
static const Pass PASSES[] = {
    [PASS_CONSTANTS] = {"constants", STAGE_NONE, NULL, NULL},
    [PASS_SHAPES] = {"shapes", STAGE_NONE, NULL, NULL},
    [PASS_CSE] = {"cse", STAGE_NONE, NULL, NULL},
    [PASS_DEAD_CODE] = {"dead-code", STAGE_NONE, NULL, NULL},
    [PASS_QUANTIZED] = {"quantized", STAGE_QUANTIZED, quantized_rule, quantized_plan},
    {"halves", STAGE_HALVES, halves_rule, halves_plan},
    {"attention", STAGE_RECOGNISE, attention_rule, NULL},
    {"norms", STAGE_RECOGNISE, norms_rule, NULL},
    {"softmax", STAGE_RECOGNISE, softmax_rule, NULL},
    {"activations", STAGE_RECOGNISE, activations_rule, NULL},
    {"simplify", STAGE_RECOGNISE, simplify_rule, NULL},
    {"layout", STAGE_LAYOUT, layout_rule, NULL},
    {"batchnorm", STAGE_EPILOGUES, batchnorm_rule, NULL},
    {"epilogues", STAGE_EPILOGUES, epilogues_rule, NULL},
    {"requantize", STAGE_EPILOGUES, requantize_rule, NULL},
    {"siblings", STAGE_SIBLINGS, siblings_rule, siblings_plan},
    {"elementwise", STAGE_ELEMENTWISE, elementwise_rule, elementwise_plan},
};

static const PassSet ALL_PASSES = ((PassSet)1 << COUNT_OF(PASSES)) - 1;

static bool is_enabled(PassSet disabled, int pass) {
    return ((disabled >> pass) & 1) == 0;
}

static bool is_name(const char *text, size_t length, const char *name) {
    return strlen(name) == length && memcmp(text, name, length) == 0;
}

static bool add_named_pass(const char *name, size_t length, PassSet *passes, Error *error) {
    if (is_name(name, length, "all")) {
        *passes = ALL_PASSES;
        return true;
    }
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        if (is_name(name, length, PASSES[i].name)) {
            *passes |= (PassSet)1 << i;
            return true;
        }
    }
    error_set(error, TALLOW_ERROR_ARGUMENT, "unknown optimizer pass \"%.*s\"; expected all",
              (int)length, name);
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        error_append(error, ", %s", PASSES[i].name);
    }
    return false;
}

bool opt_parse_passes(const char *names, PassSet *passes, Error *error) {
    const char *separators = ", ";
    PassSet named = 0;
    names += strspn(names, separators);
    while (*names) {
        size_t length = strcspn(names, separators);
        if (!add_named_pass(names, length, &named, error)) {
            return false;
        }
        names += length;
        names += strspn(names, separators);
    }
    *passes = named;
    return true;
}

IrSettings opt_builder_settings(PassSet disabled) {
    return (IrSettings){
        .evaluate = ref_evaluate,
        .folds_constants = is_enabled(disabled, PASS_CONSTANTS),
        .keeps_weights_narrow = is_enabled(disabled, PASS_QUANTIZED),
        .folds_shapes = is_enabled(disabled, PASS_SHAPES),
        .shares_nodes = is_enabled(disabled, PASS_CSE),
        .assumes = true,
    };
}

static Sweep stage_sweep(Stage stage, PassSet disabled) {
    Sweep sweep = {.takes_cells = stage == STAGE_QUANTIZED};
    for (int i = 0; i < COUNT_OF(PASSES); i++) {
        if (PASSES[i].stage == stage && is_enabled(disabled, i)) {
            sweep.planner = PASSES[i].planner;
            sweep.rules[sweep.rule_count++] = PASSES[i].rule;
        }
    }
    return sweep;
}

// Recurses as deep as bodies nest, which lowering limits.
static void optimize_bodies(Ir *ir, Graph *graph, PassSet disabled) {
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        if (node->primitive != PRIMITIVE_IF && node->primitive != PRIMITIVE_LOOP) {
            continue;
        }
        Graph **bodies = node->attributes.control.bodies;
        for (int i = 0; i < COUNT_OF(node->attributes.control.bodies) && bodies[i]; i++) {
            bodies[i] = opt_run(ir, bodies[i], disabled);
        }
    }
}

Graph *opt_run(Ir *ir, Graph *graph, PassSet disabled) {
    if (disabled == ALL_PASSES) {
        return graph;
    }
    for (Stage stage = STAGE_QUANTIZED; stage < STAGE_COUNT; stage++) {
        // Weights that the first stage finds no use for are widened by the second.
        ir->settings.keeps_weights_narrow = stage == STAGE_QUANTIZED;
        Sweep sweep = stage_sweep(stage, disabled);
        // One sweep always runs, so that the steps below work on a copy.
        if (sweep.rule_count > 0 || stage == STAGE_RECOGNISE) {
            graph = rewriter_sweep(ir, graph, &sweep);
        }
    }
    if (is_enabled(disabled, PASS_DEAD_CODE)) {
        remove_dead_code(ir->arena, graph);
    }
    optimize_bodies(ir, graph, disabled);
    return graph;
}
