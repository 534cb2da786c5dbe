// A bound integer product, and the parts of running one.
#pragma once

#include "cpu/split.h"
#include "cpu/words.h"

typedef struct IntegerState {
    Geometry window; // a matrix is one line of pixels
    Packing packing;
    Partition partition;   // of one matrix; the rows of a depthwise convolution are its lines
    int64_t matrices;      // that have weights of their own
    int64_t gather_stride; // between the rows that a thread gathers; 0 to read the input in place
    Split dynamic;         // over the input's rows, if it is quantized in each run
    size_t packed_offset;  // in the launch's scratch memory, after the quantized input
} IntegerState;

// Plans the quantization of a float32 input, and returns the scratch memory that it needs.
size_t dynamic_bind(const CpuDevice *cpu, const Array *input, Split *split);

// Quantizes the input dynamically, to dense bytes at the start of the launch's scratch memory.
Quantizer dynamic_run(const Launch *launch, const Split *split);

// Choose a partition for the state's window and packing, and return the memory that a seat needs.
size_t partition_integer(const CpuDevice *cpu, int64_t rows, IntegerState *state);
size_t partition_byte_depthwise(const CpuDevice *cpu, IntegerState *state);

// `product` describes the first group, but its sink has the columns of all.
void integer_run(const Launch *launch, const IntegerProduct *product, const ByteImage *input);

// The part of a product from one row and column on.
IntegerProduct integer_window(const IntegerProduct *product, int64_t row, int64_t column,
                              int64_t columns);
