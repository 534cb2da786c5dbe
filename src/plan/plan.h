// A graph compiled for a device: a flat list of steps over planned buffers, with symbolic sizes.
//
// The steps fall into segments. Within one, every size follows from symbols that are known when it
// starts; a step that defines symbols from data ends its segment.
#pragma once

#include "ir/builder.h"
#include "plan/device.h"

typedef enum BufferKind {
    BUFFER_TEMPORARY, // a slot of its segment's arena
    BUFFER_CONSTANT,
    BUFFER_INPUT,
    BUFFER_OUTPUT,  // allocated by whoever runs the plan, when its segment starts
    BUFFER_DYNAMIC, // allocated by the IF, LOOP or HOST step that writes it
} BufferKind;

typedef struct Buffer {
    BufferKind kind;
    int id;
    int index; // which input or output; a temporary's slot
    DType dtype;
    Shape shape;
    const void *constant;
    int first_step; // -1 if no step touches it
    int last_step;
    bool is_claimed; // by the segment that first writes it
    bool varies;     // between runs with the same sizes
    bool is_kept;    // from run to run, so it has a slot to itself
} Buffer;

// One of the graph's outputs, and the input that it becomes in the next run.
typedef struct Carry {
    int input;
    int output;
} Carry;

typedef LIST(Carry) Carries;

enum { NO_AXIS = -1 };

// A carried output that begins with its input, and is written where that lies. The two are dense
// from `axis` on, and each such stretch is followed by room for more. No element of the input
// changes, so a run that fails leaves it whole.
typedef struct Growth {
    Carry carry;
    int axis;
    bool adds; // else the output is the input
    Sym pitch; // the stride of the axis before, if there is one
} Growth;

typedef struct Segment {
    int first_step;
    int end_step;
    SymTape tape; // computes every Sym that the segment mentions
    LIST(const Check *) checks;
    LIST(Buffer *) buffers;       // the temporaries and outputs that it is first to write
    LIST(const Growth *) growths; // the same
    int slot_count;
    // A later segment has an assumption, from which the checks of this one may have been derived.
    bool is_provisional;
    bool lends; // later segments or bodies read values that its tape computes
} Segment;

typedef struct Plan {
    const Graph *graph;
    Device *device;
    LIST(Step) steps;
    LIST(Buffer *) buffers; // the inputs come first, in order
    LIST(Segment) segments;
    LIST(Growth) growths;
} Plan;

// Runs under an arena guard. The plan lives in the builder's arena and points into the graph.
// `carries` are the values that the caller keeps between runs, if any; no input or output is in
// two. It is NULL for the body of an If or a Loop.
Plan *plan_compile(Ir *ir, const Graph *graph, Device *device, const Carries *carries);

// Whether a node's outputs get their memory from the node itself, while it runs.
static inline bool node_allocates(const Node *node) {
    return node->primitive == PRIMITIVE_IF || node->primitive == PRIMITIVE_LOOP ||
           node->primitive == PRIMITIVE_HOST;
}

// Whether one of the node's definitions gives this axis of this output its size.
static inline bool node_defines_size(const Node *node, int output, int axis) {
    return node->outputs[output].defined_axes >> axis & 1;
}
