// Builds graphs. Each function applies its primitive's shape rule, so building is shape inference.
//
// The builder's error is sticky: after a fault, or given the poison value, every function does
// nothing and returns poison, which is safe to inspect. So lowerings read like formulas and need no
// checks. What cannot be proved about symbolic sizes becomes a Check in the graph.
//
// As it goes, the builder composes views, tracks the contents of small integer values, and computes
// nodes whose operands are constants. A function may therefore return a value of any primitive.
// Axes may be negative, counting from the end. Everything runs under an arena guard.
#pragma once

#include "base/table.h"
#include "ir/call.h"

// The most elements for which contents are tracked.
enum { IR_MAX_CONTENTS = 64 };

typedef struct IrSettings {
    // Computes a node of constants; false leaves the node to fail when it is run.
    bool (*evaluate)(const Call *call, Error *error);
    // Small constants are always computed, since shapes depend on them. This computes large ones
    // too, unless the result would be much larger than the operands. Large views stay views.
    bool folds_constants;
    // Does not compute what widens quantized or half-precision weights, so that a pass can find it.
    bool keeps_weights_narrow;
    // The device will round float32 weights to 16 bits, and is faster with those than with halves.
    bool rounds_weights;
    // Replaces a value whose contents depend only on sizes by a DIMS node.
    bool folds_shapes;
    // Returns an existing node in place of an identical new one.
    bool shares_nodes;
    // May assume what is likely of sizes, unless the example run says otherwise: that two which
    // meet in a broadcast are equal, or that a difference has a certain sign. Fusion needs to know.
    bool assumes;
} IrSettings;

// Each answer costs a compilation.
enum { MAX_ANSWERS = 256 };

// What the example run has computed, in the order in which ir_decide() asks for it.
typedef struct Answers {
    int count;
    int64_t values[MAX_ANSWERS];
} Answers;

// The builder's questions about values that are known only part-way through a run.
typedef struct Questions {
    const Answers *answers; // NULL if there is no example run
    LIST(Sym) answered;
    bool is_open;    // the main graph has a check that asks the next one
    int from_bodies; // how many were refused, since a body cannot ask
} Questions;

typedef struct Ir {
    Arena *arena;
    BlobStore *blobs;
    SymTable *syms;
    IrSettings settings;
    Graph *graph;         // being built
    const Origin *origin; // of new nodes and checks; may be NULL
    // Set by the first fault. Whoever drives the builder reads and clears these between the model's
    // nodes. Stopped with no fault means that something was undecided; see ir_decide().
    bool stopped;
    const char *fault;
    tallow_status fault_status;
    Questions questions;
    bool has_guessed; // something that many ordinary inputs could prove wrong
    Value poison;
    struct IrScope *scope; // the builder's own tables for the graph being built
    Table programs;
    int graph_count;     // begun so far
    int64_t fold_budget; // bytes that computed constants may still take
    int64_t fold_work;   // and steps that computing them may
} Ir;

// A builder with a new table of symbols and no graph yet.
Ir *ir_create(Arena *arena, BlobStore *blobs, IrSettings settings);

// Starts a graph. Graphs nest: ending one resumes the one that was being built before. The first
// is the model's main graph: what it requires of sizes is taken to hold in all the others.
void ir_begin_graph(Ir *ir);
Graph *ir_end_graph(Ir *ir, const Value *outputs, int output_count);

// ---- Faults and checks ----

// Each returns poison. The first says that the model is wrong, the second that Tallow is lacking.
Value ir_fail(Ir *ir, const char *format, ...) PRINTF_LIKE(2, 3);
Value ir_unsupported(Ir *ir, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool is_poison(Value x) {
    return x && !x->node;
}

bool any_poison(const Value *values, int count);

// A fault if `truth` is the constant 0, and a check if it is not a constant. The text is
// "message: a and b", "message: a" or "message", as the sizes are given or NULL.
void ir_require(Ir *ir, Sym truth, const char *message, Sym a, Sym b);

// Requires the sizes to be equal, and returns the simpler of the two.
Sym ir_require_equal(Ir *ir, Sym a, Sym b, const char *message);

// Requires `a` to be a multiple of `b`, and returns the quotient.
Sym ir_require_multiple(Ir *ir, Sym a, Sym b, const char *message);

// Requires a number to be usable as a size: not negative, and not beyond SYM_MAX_SIZE.
void ir_require_size(Ir *ir, Sym size, const char *message);

// Each is a fault, and false, unless x has this rank; or unless a value can have so many axes.
bool ir_require_rank(Ir *ir, Value x, int rank, const char *role);
bool ir_require_axis_count(Ir *ir, int count);

// Adds an assumption, if `truth` depends on input sizes alone and the example run, if any, bears it
// out. Returns whether `truth` may now be relied on.
bool ir_assume(Ir *ir, Sym truth);

// The value of `a`, for what must be known to compile at all, such as an axis. If `a` is not a
// constant, this takes it from the example run and adds an assumption. With no example it stops
// the builder without a fault and returns 0: the model is compiled when its inputs are known.
// A value that is known only part-way through a run comes from the answers. When those run out, the
// builder stops likewise and leaves a question in the graph. In a body that is not supported.
int64_t ir_decide(Ir *ir, Sym a);

// ---- Sizes and contents ----

Sym ir_int(Ir *ir, int64_t value);

// `axis` counted from the start. Out of range is a fault, and gives 0.
int ir_axis(Ir *ir, int64_t axis, int rank);

// The size of one axis. Out of range is a fault, and gives 1.
Sym ir_size(Ir *ir, Value x, int64_t axis);

// Appends an axis to a shape. More than MAX_RANK is a fault.
void ir_append_size(Ir *ir, Shape *shape, Sym size);

// The shape that both broadcast to.
Shape ir_broadcast_shapes(Ir *ir, const Shape *a, const Shape *b);

// The elements of a small integer or bool value, whose element count is decided. Those that are not
// known while compiling become symbols, read in the run. After a fault the count is 0.
const Sym *ir_contents(Ir *ir, Value x, int *count);

// Whether x is a constant, or a view of one; if so, sets `array` over its bytes, which are aligned.
bool ir_constant_array(Value x, Array *array);

// The CONST value that x is, or is a view of; or NULL.
Value underlying_constant(Value x);

// The blob that x is, or is a view of with a constant layout, or else NULL. Does not read it.
Blob *ir_constant_layout(Value x, Array *array, int64_t *offset);

// Whether x is a constant, or a view of one, whose elements all equal one number, and which.
// False for NaN, an integer that a double may round, and thousands of separately stored elements.
bool ir_constant_scalar(Value x, double *value);

// ---- Sources ----

// The graph's next input. The caller makes its symbols, and says where they come from with
// ir_define().
Value ir_input(Ir *ir, DType dtype, const Shape *shape, const Sym *contents);
void ir_define(Ir *ir, Node *node, Definition definition);

Value ir_blob(Ir *ir, DType dtype, int rank, const int64_t *sizes, Blob *blob);
Value ir_constant(Ir *ir, DType dtype, int rank, const int64_t *sizes, const void *data);
Value ir_scalar(Ir *ir, DType dtype, double value);
Value ir_scalar_int(Ir *ir, DType dtype, int64_t value);
Value ir_scalar_like(Ir *ir, Value x, double value);

// Symbolic integers as a tensor of constant shape, and one as a scalar.
Value ir_dims(Ir *ir, DType dtype, const Shape *shape, const Sym *elements);
Value ir_dim(Ir *ir, DType dtype, Sym element);

Value ir_iota(Ir *ir, Sym count);
Value ir_random(Ir *ir, const Shape *shape, bool normal, uint64_t seed);

// ---- Movement ----

// The element counts must be equal.
Value ir_reshape(Ir *ir, Value x, const Shape *shape);

// Axis i of the result is axis order[i] of x. `order` must be a permutation of x's axes.
Value ir_transpose(Ir *ir, Value x, const int *order);
Value ir_move_axis(Ir *ir, Value x, int from, int to);

// `count` elements along `axis`, from `start`, `step` apart. The caller keeps them in range.
Value ir_slice(Ir *ir, Value x, int axis, Sym start, Sym count, Sym step);

// The same with step 1, and one element with its axis removed. These require the range.
Value ir_narrow(Ir *ir, Value x, int axis, Sym start, Sym count);
Value ir_pick(Ir *ir, Value x, int axis, Sym index);

// x repeated to `shape`, which it must broadcast to.
Value ir_expand(Ir *ir, Value x, const Shape *shape);

// Adds an axis of size 1, which becomes `axis` of the result; removes one, requiring it to be 1.
Value ir_unsqueeze(Ir *ir, Value x, int axis);
Value ir_squeeze(Ir *ir, Value x, int axis);

// Any view of x's flat elements. The caller keeps it in range.
Value ir_view(Ir *ir, Value x, const Layout *layout);

// A view without the axes along which it only repeats; anything else as it is.
Value ir_without_repeats(Ir *ir, Value x);

Value ir_concat(Ir *ir, const Value *parts, int count, int axis);

// One amount before and after each axis; a negative one removes elements. `fill` may be NULL.
Value ir_pad(Ir *ir, Value x, const Sym *before, const Sym *after, PadMode mode, Value fill);

// The indices are broadcast together. A gather by one known index becomes a view.
Value ir_gather(Ir *ir, Value x, int axis, const Value *indices, int count);

// `combine` is NULL to replace.
Value ir_scatter(Ir *ir, Value x, int axis, const Value *indices, int count, Value updates,
                 const ScalarOp *combine);

// ---- Elementwise ----

// The one copy of a program. These programs are the only ones that nodes may hold.
const Program *ir_program(Ir *ir, const Instruction *code, int length);

Value ir_map(Ir *ir, const Program *program, const Value *inputs, int count);

// Maps of one operation, whose program loads each operand in order and then applies it. Operands
// broadcast. A type outside the operation's domain, or two different types, is a fault.
Value ir_unary(Ir *ir, ScalarOp op, Value x);
Value ir_binary(Ir *ir, ScalarOp op, Value a, Value b);
Value ir_select(Ir *ir, Value condition, Value if_true, Value if_false);
Value ir_cast(Ir *ir, Value x, DType dtype);

// x in the type that dtype_widened() gives; NULL stays NULL.
Value ir_widen(Ir *ir, Value x);

Value ir_add(Ir *ir, Value a, Value b);
Value ir_sub(Ir *ir, Value a, Value b);
Value ir_mul(Ir *ir, Value a, Value b);
Value ir_div(Ir *ir, Value a, Value b);
Value ir_min(Ir *ir, Value a, Value b);
Value ir_max(Ir *ir, Value a, Value b);
Value ir_not(Ir *ir, Value x); // logical for bool, bitwise for integers

// ---- Along axes ----

typedef struct ValuePair {
    Value first;
    Value second;
} ValuePair;

// Reduced axes stay, with size 1.
Value ir_reduce(Ir *ir, Value x, Reduction kind, AxisSet axes);
Value ir_arg_reduce(Ir *ir, Value x, Reduction kind, int axis, bool last);
Value ir_scan(Ir *ir, Value x, Reduction kind, int axis, bool exclusive, bool reverse);
ValuePair ir_sort(Ir *ir, Value x, int axis, Sym count, bool descending);

// The places where a bool vector is true: int64[count], with a count that depends on data.
Value ir_compact(Ir *ir, Value mask);

Value ir_resample(Ir *ir, Value x, int axis, Value places, Value weights);
Value ir_softmax(Ir *ir, Value x, int axis, bool logarithm);
Value ir_norm(Ir *ir, Value x, AxisSet axes, bool centered, double epsilon, Value scale,
              Value bias);

// ---- Products and windows ----

// `bias` may be NULL. Passes add the rest of an epilogue.
Value ir_matmul(Ir *ir, Value a, Value b, Value bias);

typedef struct Padding {
    Sym before[MAX_SPATIAL];
    Sym after[MAX_SPATIAL];
    // Keeps a last window that overhangs the padding, unless it would start after the input's end.
    bool ceil_mode;
} Padding;

// Channels come last. The kernel's sizes in `window` must be those of `w`.
Value ir_conv(Ir *ir, Value x, Value w, Value bias, const Window *window, const Padding *padding,
              int64_t groups);
Value ir_pool(Ir *ir, Value x, PoolKind kind, const Window *window, const Padding *padding);
ValuePair ir_max_pool_with_places(Ir *ir, Value x, const Window *window, const Padding *padding);

Value ir_attention(Ir *ir, Value q, Value k, Value v, Value mask, double scale, bool zeroes_nan);

// `inputs` is indexed by RecurrentInput. Fills `outputs` with y, h and, for an LSTM, c.
void ir_recurrent(Ir *ir, const Value *inputs, const Recurrent *recurrent, Value *outputs);

// ---- Nodes in general ----

typedef struct OutputType {
    DType dtype;
    Shape shape; // in IF, LOOP and HOST, a NULL size becomes a new symbol that the node defines
} OutputType;

typedef struct NodeSpec {
    Primitive primitive;
    const Value *inputs;
    int input_count;
    const Sym *params;
    int param_count;
    const OutputType *outputs;
    int output_count;
    const Attributes *attributes; // NULL for all zeros
} NodeSpec;

// Adds a node whose output types the caller has worked out, and stores its outputs. Every function
// above ends here; IF, LOOP and HOST nodes are made with it directly.
void ir_add_node(Ir *ir, const NodeSpec *spec, Value *outputs);

// For passes: adds a node of an earlier graph again, with new inputs of the same types and shapes,
// and new attributes unless NULL. It keeps its origins, definitions and contents. Views compose.
void ir_copy_node(Ir *ir, const Node *node, const Value *inputs, const Attributes *attributes,
                  Value *outputs);

// For passes: gives the graph being built the checks of the one that it replaces.
void ir_copy_checks(Ir *ir, const Graph *graph);

// Records that the node behind `x` also computes what `absorbed` did.
void ir_add_origins(Ir *ir, Value x, const Node *absorbed);
