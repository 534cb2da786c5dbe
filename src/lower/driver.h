// The driver walks a model's graphs, resolves names, calls each operator's lowering and turns the
// builder's faults into diagnostics. This is what its parts share.
#pragma once

#include "lower/lower.h"
#include "lower/lowering.h"

typedef struct Driver {
    Ir *ir;
    Lowered *result;
    size_t arena_start;              // the size of the builder's arena before lowering
    Table operators;                 // by full name
    int64_t opset;                   // of the default domain; 0 if it is not imported
    Table imports;                   // the model's OnnxOpset for each other domain
    int loop_depth;                  // how many Loops are being lowered
    int loop_retries;                // how often a body within the outermost has been lowered again
    int depth;                       // of the graph being lowered, among graphs and functions
    Table functions;                 // that the model defines
    int64_t expansion;               // the size of the copies made of their bodies
    const struct FunctionCall *call; // whose body is being lowered, or NULL
    const OnnxNode *first_caller;    // the node outside all functions that led there
    uint64_t call_path;              // a hash of the numbers of all the calls that led there
    const Graph *carrying;           // the main graph, if the request says that it carries
    CustomOperators custom;
} Driver;

// What a name stands for.
typedef struct Binding {
    const char *name;
    Value value;              // NULL until its producer is lowered
    const OnnxNode *producer; // NULL for an input or a weight
    int output;               // which of its producer's it is
    bool is_weight;
    bool is_missing;         // nothing defines the name, and that has been reported
    const char *unsupported; // what it is, if it is poison for a reason that is not yet reported
} Binding;

// The names of one ONNX graph. An inlined branch also sees its parent's. The body of an IF or LOOP
// node has for its parent only what it captures, bound to its own inputs.
typedef struct Scope {
    Driver *driver;
    struct Scope *parent;
    Table bindings;
    bool is_main;
} Scope;

// ---- Scopes and graphs ----

// NULL if the name is unknown.
Binding *scope_find(const Scope *scope, const char *name);

// Replaces any binding of that name in this scope.
Binding *scope_bind(Scope *scope, Binding binding);

// Lowers a graph, whose inputs are bound, into the IR graph being built. Returns its outputs, which
// are poison where they are not known. The builder is left running.
Value *lower_graph(Scope *scope, const OnnxGraph *graph);

void lower_node(Scope *scope, const OnnxNode *node);

// Binds the inputs of the main graph, and creates them in the IR.
void lower_inputs(Scope *scope, const OnnxGraph *graph, const LowerRequest *request);

// The graph's nodes, each after those that it uses, and otherwise in the file's order. A cycle is
// cut at some edge. The nodes' outputs are bound in `scope`.
const OnnxNode **order_nodes(const Scope *scope, const OnnxGraph *graph);

// ---- Operators ----

void index_operators(Driver *driver);

// The opset of the node's domain. Tools often leave out the import of a domain other than the
// default one; its newest opset then applies.
int64_t node_opset(const Driver *driver, const OnnxNode *node);

// NULL if the node's operator has none in that opset.
const Schema *node_schema(const Driver *driver, const OnnxNode *node);

// NULL unless the caller defines the node's operator.
const CustomOperator *find_custom(const Driver *driver, const OnnxNode *node);

// The lowering of a node's operator. If there is none, this is NULL and the builder has a fault.
const Operator *find_operator(Driver *driver, const OnnxNode *node);

// Checks a node against its schema, as far as its inputs are known, and drops empty optional
// inputs.
void validate_node(Lowering *l);

// Makes these the opsets in force. The default domain's stays as it is unless it is among them.
void import_opsets(Driver *driver, const OnnxOpsets *opsets);

// ---- Functions ----

void index_functions(Driver *driver, const OnnxModel *model);

// The model's own definition of a node's operator, or NULL.
const OnnxFunction *find_function(const Driver *driver, const OnnxNode *node);

// Lowers a node that calls a function. Its inputs may be poison.
void lower_call(Lowering *l, const OnnxFunction *function);

// Whether a name is an input of the function being lowered that its caller leaves out.
bool is_absent_input(const Driver *driver, const char *name);

// ---- Diagnostics ----

// The name that a node goes by.
const char *node_label(const OnnxNode *node);

// `node` is NULL if no node is at fault.
void report_error(Driver *driver, const OnnxNode *node, tallow_status status, const char *format,
                  ...) PRINTF_LIKE(4, 5);

// Notes that something cannot be compiled without an example run.
void report_undecided(Driver *driver, const OnnxNode *node, const char *reason);

// If the builder has stopped, reports why, with the node's operands, and lets it run again.
// Returns whether it had stopped.
bool report_stop(Scope *scope, const OnnxNode *node);

// A diagnostic as one string, with its node in front.
const char *diagnostic_text(Arena *arena, const tallow_diagnostic *diagnostic);
