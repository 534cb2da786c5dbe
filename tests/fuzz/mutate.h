// Changes to a model that keep it well formed, and often valid. Each is given a random part of the
// kind that its parameter is named for.
#pragma once

#include "lower/schema.h"
#include "message.h"

// libFuzzer's own mutator of bytes.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

typedef struct Mutator {
    uint64_t random;
    Arena arena;
    Part *model;
    Part *donor; // another model to take parts from
} Mutator;

// Tells the mutator whether the latest input ran to its end.
void mutator_hear(const uint8_t *data, size_t size, bool has_run);

// ---- Choices ----

// From 0 up to, not including, `count`.
int choose(Mutator *m, int count);
bool one_in(Mutator *m, int count);
#define PICK(m, array) ((array)[choose(m, COUNT_OF(array))])

// NULL if there are none.
Part *any_of(Mutator *m, Parts parts);

// A number that is small, near the old one, or extreme.
int64_t new_integer(Mutator *m, int64_t old);
double new_real(Mutator *m, double old);

// One of a mask of ONNX's type numbers.
DType any_dtype(Mutator *m, uint32_t types);

const char *new_name(Mutator *m);

// ---- Tensors ----

// Adds a weight or a fed input to the main graph, and returns its name.
const char *add_operand(Mutator *m, DType dtype);

void change_elements(Mutator *m, Part *tensor);
void change_shape(Mutator *m, Part *tensor);
void change_type(Mutator *m, Part *tensor);
void change_role(Mutator *m, Part *tensor); // between weight and fed input
void change_size_everywhere(Mutator *m, Part *tensor);
void change_type_everywhere(Mutator *m, Part *tensor);

// ---- Nodes ----

// The name of a value that the node can see.
const char *any_value(Mutator *m, Part *node);

Part *add_attribute(Part *node, const char *name, OnnxAttributeKind kind);

void change_attribute(Mutator *m, Part *attribute);
void give_attribute(Mutator *m, Part *node);
void give_input(Mutator *m, Part *node);
void give_output(Mutator *m, Part *node);
void rewire_input(Mutator *m, Part *node);
void change_opset(Mutator *m, Part *opset);

// ---- Graphs ----

// Makes the value an output of the graph or function that holds the node.
void expose(Part *node, const char *value);

void insert_node(Mutator *m, Part *node);
void wrap_in_if(Mutator *m, Part *node);
void wrap_in_loop(Mutator *m, Part *node);
void wrap_in_function(Mutator *m, Part *node);
void take_operator(Mutator *m, Part *node); // from the donor
void splice_donor(Mutator *m, Part *node);
