// The driver that all passes share. A sweep walks the live nodes of a graph in order and offers
// each to some rules; a node that none of them takes is copied.
//
// A rule looks at the old graph, where readers are counted, and builds in the new one. It replaces
// only the node that it is given. What that node no longer needs is dead, and the next sweep leaves
// it behind. So a rule that fires too eagerly can cost time, but cannot change another value.
#pragma once

#include "ir/builder.h"

typedef struct Rewriter {
    Ir *ir;
    const Graph *graph;        // the old one
    const bool *live;          // by node id
    const int *readers;        // by value id: uses by live nodes and as an output of the graph
    const Node **last_readers; // by value id; NULL for an output of the graph
    Value *values;             // by value id: the same value in the new graph
    void *plan;                // what the sweep's Planner returned
    Table assumptions;         // the truths that the old graph assumes, by sym_id()
    Table concats;             // the CONCAT nodes that the simplify pass has seen, by their inputs
} Rewriter;

// Returns true once it has called rewriter_replace(), or if no new node will read this one.
typedef bool Rule(Rewriter *r, const Node *node);

// Studies the whole old graph before a sweep. NULL means that there is nothing to do.
typedef void *Planner(const Rewriter *r);

enum { SWEEP_MAX_RULES = 32 }; // as many as there can be passes

typedef struct Sweep {
    Planner *planner; // may be NULL
    Rule *rules[SWEEP_MAX_RULES];
    int rule_count;
    bool takes_cells; // its rules are offered RECURRENT nodes too, and set all their outputs
} Sweep;

// The new graph, which shares the old one's bodies. It is `graph` itself if the planner found
// nothing to do, or the builder stopped.
Graph *rewriter_sweep(Ir *ir, Graph *graph, const Sweep *sweep);

// Which nodes the outputs and the symbols need, by node id. Adds each value's uses to `readers`.
bool *find_live_nodes(Arena *arena, const Graph *graph, int *readers);

// The new value for an old one; NULL for NULL.
static inline Value rewriter_value(const Rewriter *r, Value old) {
    return old ? r->values[old->id] : NULL;
}

// The new values for all of a node's inputs.
Value *rewriter_inputs(const Rewriter *r, const Node *node);

// Whether an old value is used exactly once, so that fusing it into its reader removes it.
static inline bool has_one_reader(const Rewriter *r, Value old) {
    return r->readers[old->id] == 1;
}

// Whether the shapes are equal, given what the graph assumes.
bool rewriter_shapes_agree(const Rewriter *r, const Shape *a, const Shape *b);

// Makes `value` stand for the node's one output, whose type and shape it has. Returns true.
bool rewriter_replace(Rewriter *r, const Node *node, Value value);

// A node of one output that is not built yet, for a rule to change first.
typedef struct Draft {
    const Node *model; // gives the primitive, the output's type and the origins
    Value *inputs;
    int input_count;
    Sym *params;
    Shape shape;
    Attributes attributes;
} Draft;

// A draft that would copy a node of the old graph.
Draft rewriter_draft(const Rewriter *r, const Node *node);

// A draft that would copy a node of the new graph.
Draft draft_again(Ir *ir, const Node *node);
Value rewriter_build(Rewriter *r, const Draft *draft);

// The same, as another primitive or with another type of output than the model's.
Value rewriter_build_as(Rewriter *r, const Draft *draft, Primitive primitive, DType dtype);

// Makes the first origin of `node` that of the nodes built next.
void rewriter_set_origin(Rewriter *r, const Node *node);

// Gives `fused` the origins of a recognised pattern: `root` and all the arithmetic between it and
// the pattern's operands, which are old values.
void rewriter_absorb(Rewriter *r, Value fused, Value root, const Value *operands, int count);
