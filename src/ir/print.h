// What the two halves of graph_print() share. Private to this folder.
#pragma once

#include "ir/graph.h"

// What goes before item `index` of a list.
static inline const char *separator(int index) {
    return index ? ", " : "";
}

// Each appends to `text`: a list in brackets, a value's name, and one element of a dense array.
void print_syms(Text *text, const Sym *syms, int count);
void print_value(Text *text, Value x);
void print_number(Text *text, DType dtype, const void *data, int64_t index);

// A MAP's formula, and any node's attributes with the operands that have roles.
void print_program(Text *text, const Node *map);
void print_attributes(Text *text, const Node *node);
