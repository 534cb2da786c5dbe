// Lowers an ONNX model to the IR. This is also shape inference: there is no second set of rules.
#pragma once

#include "ir/builder.h"
#include "onnx/model.h"

// Integer inputs up to this many elements get symbolic contents, as they may be sizes or flags.
enum { MAX_SYMBOLIC_ELEMENTS = 8 };

// What is known of one input beyond its declaration.
typedef struct GivenInput {
    const char *name; // one of the graph's inputs; if that has an initializer, it is overridden
    Array array;      // its rank and sizes; `data`, dense, if the elements are known too
} GivenInput;

struct Lowering;

// An operator that the caller defines. It has no schema, and outranks every other of its name.
typedef struct CustomOperator {
    const char *domain;
    const char *op;
    void (*lower)(struct Lowering *l, const void *context);
    const void *context;
} CustomOperator;

// The last of a name counts.
typedef LIST(CustomOperator) CustomOperators;

typedef struct LowerRequest {
    const GivenInput *given;
    int given_count;
    // The given sizes become constants. Otherwise they are the example run: sizes that the model
    // does not fix stay symbols, and one declared name is one symbol where the example agrees.
    bool exact;
    bool splits_names; // a name that is declared again stands for a size of its own
    bool carries;      // the caller keeps caches between runs, where they can grow in place
    CustomOperators custom;
} LowerRequest;

typedef struct NamedValue {
    const char *name;
    Value value; // poison if unknown
} NamedValue;

// An output of a node of the main graph, or of a branch that is inlined there.
typedef struct NodeResult {
    const char *name;
    Value value;
    Origin origin;
} NodeResult;

typedef struct Lowered {
    Graph *graph;                   // may hold poison unless there is no error and it is decided
    LIST(const char *) input_names; // of the graph's inputs
    LIST(NamedValue) values;        // of the main graph, each after those it is computed from
    LIST(NamedValue) outputs;
    LIST(NodeResult) results;            // those that are known, in the same order
    LIST(tallow_diagnostic) diagnostics; // one for each root fault
    bool has_error;
    // Something needs an example run that was not given, such as an input's rank or an axis. The
    // shapes that could be inferred are still there. `undecided_reason` says what, and at which
    // node.
    bool undecided;
    const char *undecided_reason;
    // The graph is complete, but has an If that an example run would decide.
    bool prefers_example;
    int type_clashes; // how many Ifs have branches whose types differ
} Lowered;

// Runs under an arena guard; the result lives in the builder's arena.
Lowered *lower_model(Ir *ir, const OnnxModel *model, const LowerRequest *request);
