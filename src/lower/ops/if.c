// If: the branch is inlined where the condition can be decided, and else both become bodies.
#include "lower/objects.h"
#include "lower/ops/body.h"
#include "lower/ops/families.h"

enum { THEN, ELSE, BRANCH_COUNT };

static const char *const BRANCH_NAMES[BRANCH_COUNT] = {"then_branch", "else_branch"};

typedef struct Branch {
    Graph *graph;
    const Value *outputs;
    int first_diagnostic;
    int end_diagnostic;
    const char *fault; // its first, apart from what is merely not supported
} Branch;

static const OnnxGraph *branch_graph(const Lowering *l, int which) {
    return find_attribute(l, BRANCH_NAMES[which])->graph;
}

static void inline_branch(Lowering *l, int which) {
    Scope scope = {.driver = l->scope->driver, .parent = l->scope};
    const Value *outputs = lower_graph(&scope, branch_graph(l, which));
    for (int i = 0; i < l->output_count; i++) {
        output(l, i, outputs[i]);
    }
}

static bool is_model_fault(const tallow_diagnostic *diagnostic) {
    return diagnostic->severity == TALLOW_SEVERITY_ERROR &&
           diagnostic->status != TALLOW_ERROR_UNSUPPORTED;
}

static Branch lower_branch(Lowering *l, int which) {
    Ir *ir = l->ir;
    Lowered *result = l->scope->driver->result;
    Branch branch = {.first_diagnostic = result->diagnostics.count};
    int type_clashes = result->type_clashes;
    ir_begin_graph(ir);
    branch.outputs = lower_graph(open_body(l), branch_graph(l, which));
    branch.graph = ir_end_graph(ir, branch.outputs, l->output_count);
    branch.end_diagnostic = result->diagnostics.count;
    // An inner clash has no excuse: a run that inlines both Ifs would not meet it, and could give
    // any type.
    if (result->type_clashes > type_clashes) {
        return branch;
    }
    for (int i = branch.first_diagnostic; i < branch.end_diagnostic && !branch.fault; i++) {
        if (is_model_fault(&result->diagnostics.items[i])) {
            branch.fault = diagnostic_text(ir->arena, &result->diagnostics.items[i]);
        }
    }
    return branch;
}

// The model can still run as long as it takes the other branch, whose outputs then give the types.
static void excuse_branch(Lowering *l, Branch *branch, const Branch *other) {
    tallow_diagnostic *diagnostics = l->scope->driver->result->diagnostics.items;
    for (int i = branch->first_diagnostic; i < branch->end_diagnostic; i++) {
        if (is_model_fault(&diagnostics[i])) {
            diagnostics[i].severity = TALLOW_SEVERITY_WARNING;
        }
    }
    ir_begin_graph(l->ir);
    open_body(l);
    branch->graph = ir_end_graph(l->ir, NULL, 0);
    branch->graph->fault = branch->fault;
    branch->outputs = other->outputs;
}

// The first output to which the branches give different ranks, or -1.
static int find_rank_clash(const Lowering *l, const Branch *branches) {
    for (int i = 0; i < l->output_count; i++) {
        Value a = branches[THEN].outputs[i];
        Value b = branches[ELSE].outputs[i];
        if (!is_poison(a) && !is_poison(b) && a->dtype == b->dtype &&
            a->shape.rank != b->shape.rank) {
            return i;
        }
    }
    return -1;
}

static void report_ranks(Lowering *l, const Branch *branches, int index) {
    const char *clash = text_format(
        l->ir->arena, "the branches give \"%s\" ranks %d and %d", l->node->outputs.items[index],
        branches[THEN].outputs[index]->shape.rank, branches[ELSE].outputs[index]->shape.rank);
    report_undecided(l->scope->driver, l->node, clash);
}

// The types of the node's outputs. NULL if the branches' do not agree; that is then reported.
static const OutputType *join_outputs(Lowering *l, const Branch *branches, int sym_count) {
    OutputType *types = NEW_ARRAY(l->ir->arena, OutputType, l->output_count);
    for (int i = 0; i < l->output_count; i++) {
        Value a = branches[THEN].outputs[i];
        Value b = branches[ELSE].outputs[i];
        if (!are_compatible(a, b)) {
            l->scope->driver->result->type_clashes++;
            ir_fail(l->ir, "the branches give \"%s\" types %s and %s", l->node->outputs.items[i],
                    value_kind_text(l->ir->arena, a), value_kind_text(l->ir->arena, b));
            return NULL;
        }
        if (a->shape.rank != b->shape.rank) {
            report_ranks(l, branches, i);
            return NULL;
        }
        types[i] = (OutputType){a->dtype, a->shape};
        for (int axis = 0; axis < a->shape.rank; axis++) {
            Sym size = a->shape.sizes[axis];
            if (size != b->shape.sizes[axis] || !is_outer_size(size, sym_count)) {
                types[i].shape.sizes[axis] = NULL;
            }
        }
    }
    return types;
}

static void join_object_types(Lowering *l, const Branch *branches, int sym_count) {
    for (int i = 0; i < l->output_count; i++) {
        if (branches[THEN].outputs[i]->object) {
            ObjectType type = *branches[THEN].outputs[i]->object;
            cover_type(&type, branches[ELSE].outputs[i]->object);
            with_object_type(l->ir, l->outputs[i], outer_type(&type, sym_count));
        }
    }
}

// False if the example run must decide the condition instead: a rank or an axis depends on it.
static bool add_if_node(Lowering *l, Value condition) {
    Ir *ir = l->ir;
    int refused = ir->questions.from_bodies;
    int sym_count = sym_table_count(ir->syms);
    Branch branches[BRANCH_COUNT];
    for (int which = 0; which < BRANCH_COUNT; which++) {
        branches[which] = lower_branch(l, which);
    }
    if (branches[THEN].fault && !branches[ELSE].fault) {
        excuse_branch(l, &branches[THEN], &branches[ELSE]);
    } else if (branches[ELSE].fault && !branches[THEN].fault) {
        excuse_branch(l, &branches[ELSE], &branches[THEN]);
    }
    if (ir->questions.answers &&
        (ir->questions.from_bodies > refused || find_rank_clash(l, branches) >= 0)) {
        return false;
    }

    output_poison(l);
    Operands operands = {0};
    LIST_PUSH(ir->arena, &operands, condition);
    if (!append_captures(l, &operands) || any_poison(branches[THEN].outputs, l->output_count) ||
        any_poison(branches[ELSE].outputs, l->output_count)) {
        return true;
    }
    Attributes *attributes = NEW(ir->arena, Attributes);
    attributes->control.bodies[THEN] = branches[THEN].graph;
    attributes->control.bodies[ELSE] = branches[ELSE].graph;
    NodeSpec spec = {
        .primitive = PRIMITIVE_IF,
        .inputs = operands.items,
        .input_count = operands.count,
        .outputs = join_outputs(l, branches, sym_count),
        .output_count = l->output_count,
        .attributes = attributes,
    };
    if (spec.outputs) {
        ir_add_node(ir, &spec, l->outputs);
        join_object_types(l, branches, sym_count);
    }
    return true;
}

static void inline_taken_branch(Lowering *l, Value condition) {
    bool taken = ir_decide(l->ir, integer_of(l, condition));
    if (!l->ir->stopped) {
        inline_branch(l, taken ? THEN : ELSE);
    }
}

static void lower_if(Lowering *l) {
    Value condition = scalar_input(l, 0);
    for (int which = 0; which < BRANCH_COUNT; which++) {
        int count = branch_graph(l, which)->outputs.count;
        if (count != l->output_count) {
            ir_fail(l->ir, "%s has %d outputs; expected %d", BRANCH_NAMES[which], count,
                    l->output_count);
        }
    }
    if (l->ir->stopped) {
        return;
    }
    Sym truth = condition->contents ? condition->contents[0] : NULL;
    int64_t example = 0;
    if (truth && sym_example(truth, &example)) {
        inline_taken_branch(l, condition);
        return;
    }
    if (truth && !sym_depends_on_run(truth)) {
        l->scope->driver->result->prefers_example = true;
    }
    const Lowered before = *l->scope->driver->result;
    if (!add_if_node(l, condition)) {
        *l->scope->driver->result = before; // forgets what the bodies reported
        inline_taken_branch(l, condition);
    }
}

const Operator IF_OPERATORS[] = {
    {"If", lower_if, 0},
    {0},
};
