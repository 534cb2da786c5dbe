// What the stages of plan_compile() share.
#pragma once

#include "plan/plan.h"

// What is known of one value.
typedef struct Placement {
    Operand home;   // where its node should write it, if that saves a copy
    Operand stored; // where it can be read
    Operand dense;  // a dense copy, once a reader has needed one
    Operand copied; // where it was last copied to
    bool is_output;
    int readers;
    LIST(const Node *) views; // among them
    bool in_source;           // a view whose source is written so that the view is at home
} Placement;

typedef struct Planner {
    Ir *ir;
    Plan *plan;
    const Carries *carries; // NULL in a body
    Table lenders;          // the Segment that computes each long Sym, by id
    Arena *scratch;         // for what the plan does not keep, such as the next three
    Placement *values;      // by id
    Operand *outputs;       // the graph's
    int *segments;          // of each node
} Planner;

// A dense operand over a new buffer of x's type and shape.
Operand planner_add_buffer(Planner *planner, BufferKind kind, Value x);

// The place of a CONCAT's part, which starts at `start` along the axis, within `whole`.
Operand concat_part(const Operand *whole, const Node *concat, Value part, Sym start);

// Makes a growth of each carry that can be one, and gives its output a home.
void planner_find_growths(Planner *planner);

// Gives homes to the graph's other outputs, to each CONCAT, and to what can be written straight
// into them.
void planner_assign_homes(Planner *planner);

// Cuts the steps into segments, and gives each its checks, buffers and tape.
void planner_make_segments(Planner *planner);

// Marks the steps of a segment that need to run only once for each binding, and their buffers.
void planner_find_lasting(Plan *plan, const Segment *segment);

// Lets the temporaries of a segment that are never live together share a slot.
void planner_assign_slots(Planner *planner, Segment *segment);

static inline bool node_ends_segment(const Node *node) {
    return node->definitions.count > 0 && node->primitive != PRIMITIVE_INPUT;
}
