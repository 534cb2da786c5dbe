// What an operator's lowering works with.
//
// To add an operator, write a function in its family's file under ops/, add a row to the table at
// the end of that file, and test it. The driver has already checked the node against its schema:
// required inputs and attributes are there, types are right, and no input is poison. Ranks and
// values are not checked. A lowering reports a fault with ir_fail() or ir_unsupported().
#pragma once

#include "ir/builder.h"
#include "lower/schema.h"

typedef struct Lowering {
    Ir *ir;
    const OnnxNode *node;
    const Schema *schema;
    int64_t opset; // of the node's domain
    int variant;   // from the operator's row
    int input_count;
    int output_count;
    Value *inputs;
    Value *outputs;
    struct Scope *scope; // for operators that hold graphs
} Lowering;

typedef struct Operator {
    const char *name; // such as "Add", ML("Scaler") or MICROSOFT("Gelu"); NULL ends a table
    void (*lower)(Lowering *l);
    int variant; // tells apart the operators that share a function
} Operator;

// ---- Inputs and outputs ----

// NULL if an optional input is absent.
static inline Value input(const Lowering *l, int index) {
    return index < l->input_count ? l->inputs[index] : NULL;
}

static inline bool wants_output(const Lowering *l, int index) {
    return index < l->output_count && l->node->outputs.items[index][0] != '\0';
}

static inline void output(Lowering *l, int index, Value value) {
    if (index < l->output_count) {
        l->outputs[index] = value;
    }
}

// A formula of several steps must not round to 16 bits after each. So it starts from a wide input,
// which is cast to float32 if it is a narrower float, and its output is cast to input 0's type.
Value wide_input(Lowering *l, int index);
void narrow_output(Lowering *l, int index, Value value);

// Makes all the node's outputs unknown, for a reason that has been reported elsewhere.
void output_poison(Lowering *l);

// A wide_input() for a formula that needs floats: an integer is cast to float64.
Value real_input(Lowering *l, int index);

// An input of one element, as a scalar. NULL if it is absent.
Value scalar_input(Lowering *l, int index);

// A scalar as a symbolic integer. A float is truncated.
Sym integer_of(Lowering *l, Value scalar);

// Whether an input, which is present, has a rank from `least` to `most`. If not, that is a fault.
bool expect_rank(Lowering *l, int index, int least, int most);

// A fault unless an input is absent or has this shape.
void expect_shape(Lowering *l, int index, const Shape *shape);

// Lowers the node as the operator of that full name, whose inputs and attributes it has, and
// returns its first output.
Value lower_as(Lowering *l, const char *op);

// The same on other inputs, for an operator of the default domain in its newest form.
Value lower_on(Lowering *l, const char *op, Value *inputs, int input_count);

// Each says "not supported" if the node has that input, or gives that attribute any number but 0.
void refuse_input(Lowering *l, int index);
void refuse_attribute(Lowering *l, const char *name);

// ---- Attributes ----

// Says "not supported" if a string of the attribute holds a zero byte.
void refuse_cut_text(Ir *ir, const OnnxAttribute *attribute);

// NULL unless the node gives it.
const OnnxAttribute *find_attribute(const Lowering *l, const char *name);

// The node's value, or else the default in its opset, or else 0 or "".
int64_t int_attribute(const Lowering *l, const char *name);
float float_attribute(const Lowering *l, const char *name);
const char *string_attribute(const Lowering *l, const char *name);

// An int_attribute() from `least` to `most`. Any other value is a fault, and gives `least`.
int bounded_attribute(Lowering *l, const char *name, int least, int most);

// An attribute that must be 0 or 1, as engines disagree on what any other value means.
bool flag_attribute(Lowering *l, const char *name);

// The place of a string attribute's value in `choices`, which ends with NULL. An empty value means
// the default, or the first choice if the opset has none. Any other value is a fault, and gives 0.
int choice_attribute(Lowering *l, const char *name, const char *const *choices);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

// An attribute that names an element type. One that Tallow lacks is not supported.
DType dtype_attribute(Lowering *l, const char *name, DType fallback);

// The attribute "axis", counted from the start.
int axis_attribute(Lowering *l, int rank);

// ---- Lists of integers ----

typedef struct Integers {
    const Sym *items;
    int count;
    bool given;
} Integers;

// The elements of a value, which may be NULL.
Integers integers_of(Lowering *l, Value x);

Integers integers_attribute(Lowering *l, const char *name);

// What older opsets give as an attribute and newer ones as an input.
Integers integers_operand(Lowering *l, const char *attribute, int index);

// Whether a list has `count` items. If not, that is a fault.
bool expect_entries(Ir *ir, int64_t found, int64_t count, const char *name);
bool expect_count(Lowering *l, Integers list, int count, const char *name);

typedef struct Axes {
    int count;
    int items[MAX_RANK]; // counted from the start
    AxisSet set;
} Axes;

// Decides a list of distinct axes. After a fault there are none.
Axes decide_axes(Lowering *l, Integers list, int rank);

// Axes `first` up to, not including, `end`.
Axes axis_range(int first, int end);

// The listed axes if a list is given, and else all.
Axes axes_or_all(Lowering *l, Integers list, int rank);

// The shape with these sizes, which are required not to be negative.
Shape shape_of_sizes(Lowering *l, Integers sizes);

// ---- Shared steps ----

// A condition on the inputs' sizes, as the constant that it is likely to be, guarded by an
// assumption. This keeps a rare case out of every later size. Other conditions are left alone.
Sym presume(Ir *ir, Sym truth);

// max(a, 0)
Sym not_negative(Ir *ir, Sym a);

// The shape with the sizes listed.
#define SHAPE(...) (&(Shape){.rank = COUNT_OF(((Sym[]){__VA_ARGS__})), .sizes = {__VA_ARGS__}})

// A constant of the model.
Value tensor_constant(Ir *ir, const OnnxTensor *tensor);
Value attribute_constant(Ir *ir, const OnnxAttribute *value);
Value strings_constant(Ir *ir, const char *const *strings, int64_t count); // a vector

// Whether x is a constant whose elements all equal `number`.
bool is_number(Value x, double number);

Value filled(Ir *ir, DType dtype, const Shape *shape, double value);

// A size as a scalar: in the type of x, and in float64.
Value size_like(Ir *ir, Value x, Sym size);
Value real_size(Ir *ir, Sym size);

// Removes axes of size 1.
Value drop_axes(Ir *ir, Value x, AxisSet axes);

// Makes axes `first` up to, not including, `end` into one, which has size 1 if there are none.
Value merge_axes(Ir *ir, Value x, int first, int end);

// What Softmax and its kin work on in an opset. In old ones, all the axes from `axis` on are one.
Value softmax_rows(Ir *ir, Value x, int axis, int64_t opset);

// x as a vector.
Value flattened(Ir *ir, Value x);

// x with axes of size 1 after its own, up to `rank` in all.
Value append_axes(Ir *ir, Value x, int rank);

// The parts, which have one shape, joined along a new axis.
Value stacked(Ir *ir, const Value *parts, int count, int axis);

// x with `fill` before and after one axis. A negative amount removes elements.
Value pad_axis(Ir *ir, Value x, int axis, Sym before, Sym after, double fill);

// x with an axis cut to `size`, or filled up to it with zeros.
Value resized_axis(Ir *ir, Value x, int axis, Sym size);

// Integer places among `count`, for an operator in which a negative one does not count from the
// end. Those become `count`, so that a gather or a scatter refuses them.
Value unwrapped_places(Ir *ir, Value places, Sym count);

// 0, 1, 2 and so on along one axis of a shape, ready to broadcast to it.
Value positions_along(Ir *ir, const Shape *shape, int axis);

// A vector with an element for each channel, which is axis 1 of x, ready to broadcast to x.
Value along_channels(Ir *ir, Value vector, Value x, const char *name);

// A fault unless x can be repeated to `shape`.
void require_broadcast(Ir *ir, Value x, const Shape *shape);

// A narrow float as float32. Any other value stays as it is.
Value widened(Ir *ir, Value x);

// Arithmetic with a number, which takes x's type.
Value plus(Ir *ir, Value x, double term);
Value times(Ir *ir, Value x, double factor);
Value affine(Ir *ir, Value x, double alpha, double beta); // alpha * x + beta
Value at_least(Ir *ir, Value x, double low);
Value at_most(Ir *ir, Value x, double high);
Value is_less(Ir *ir, Value a, Value b);
Value is_equal_to(Ir *ir, Value x, double number);

// x to a power; the common powers are plain arithmetic.
Value raised(Ir *ir, Value x, double exponent);
