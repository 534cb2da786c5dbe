// The intermediate representation: graphs of primitives over values with symbolic shapes.
//
// Every value is, in meaning, a dense row-major array; the planner decides what is really stored.
// Nodes are made by the builder (builder.h) and their meaning never changes: a pass builds a new
// graph. primitives.h specifies what each kind of node computes.
#pragma once

#include "ir/primitives.h"
#include "sym/sym.h"
#include "tensor/array.h"
#include "tensor/object.h"

typedef struct Node Node;

typedef struct Shape {
    int rank;
    Sym sizes[MAX_RANK];
} Shape;

// Where the elements of a shape lie in flat storage.
typedef struct Layout {
    Shape shape;
    Sym strides[MAX_RANK];
    Sym offset;
} Layout;

typedef struct ValueInfo {
    Node *node; // NULL only in the poison value
    int index;  // among the node's outputs
    int id;     // from 0, within the graph
    DType dtype;
    uint32_t defined_axes; // bit n: one of the node's definitions gives axis n its size
    Shape shape;
    // The elements of a small integer or bool value of constant shape, where they follow from
    // sizes, constants and the model's small integer inputs; else NULL.
    const Sym *contents;
    const struct Fraction *fractions; // the builder's own: the same for floats made from sizes
    const struct ObjectType *object;  // if it is the handle of a sequence, a map or an optional
} ValueInfo;

typedef const ValueInfo *Value;

// What is known of an object while lowering. Passes and devices see only a scalar.
typedef struct ObjectType {
    Nesting nesting;
    DType dtype;
    Shape shape;        // that its tensors share; see RANK_MIXED. A size that may differ is NULL
    Sym length;         // of a sequence, or 1 or 0 for an optional tensor; NULL if not known
    const Value *items; // if they are values of this graph; the length is then a constant
} ObjectType;

// A node's name is cut to this many bytes where it is repeated, or could crowd out an error's
// cause.
enum { LONGEST_LABEL = 200 };

// A node of the model.
typedef struct Origin {
    const char *node;
    const char *op;
} Origin;

// Says where a symbol gets its value in a run: from a size of an INPUT, IF, LOOP or HOST node's
// output, or from an element of an INPUT's output or a READ's input.
typedef struct Definition {
    Sym symbol;
    int output;
    bool is_element;
    int position; // the axis, or the element's row-major index
} Definition;

struct Node {
    Primitive primitive;
    int id; // its place in the graph's list
    int input_count;
    int output_count;
    int param_count;
    Value *inputs;
    ValueInfo *outputs;
    Sym *params; // integers that the kernel needs besides shapes
    Attributes attributes;
    LIST(Definition) definitions; // a node with any is never dead, folded or shared
    LIST(const Origin *) origins; // the model's nodes that it computes, the main one first
};

static inline const Origin *node_origin(const Node *node) {
    return node->origins.count > 0 ? node->origins.items[0] : NULL;
}

// A condition that the graph needs and compiling could not prove.
typedef struct Check {
    Sym truth;
    // A failed assumption means that the model must be compiled again for these inputs. Any other
    // failed check is an error, told as `origin: message: sizes[0] and sizes[1]`.
    bool is_assumption;
    // An assumption that always fails, so that the run reports the value of sizes[0].
    bool is_question;
    const Origin *origin;
    const char *message;
    Sym sizes[2]; // either may be NULL
} Check;

// A body sees no value of the graph around it except through its inputs; it does see its symbols.
struct Graph {
    LIST(Node *) nodes; // each after those whose outputs or symbols it uses
    LIST(Value) inputs;
    LIST(Value) outputs;
    LIST(Check) checks;
    int value_count;
    const char *fault; // why a branch cannot be taken; it then has no outputs
    // If a pass made it: the graph before, and what each of that one's values became, by id. That
    // is NULL for one that the pass left out.
    const Graph *earlier;
    const Value *successors;
};

// Appends the graph as text, a node to a line.
void graph_print(Text *text, const Graph *graph);

// Appends a type such as "f32[batch, 384]".
void type_print(Text *text, DType dtype, const Shape *shape);
