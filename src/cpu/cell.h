// One step of an RNN, GRU or LSTM for a few rows of the batch in one direction: a product of h with
// packed weights, and then strips of the gates.
#pragma once

#include "cpu/product.h"
#include "cpu/split.h"
#include "ref/recurrent.h"

// What depends only on sizes.
typedef struct CellPlan {
    const Kernels *kernels;
    const Recurrent *recurrent;
    int64_t hidden;
    Weights weights; // with a group for each direction
    // How threads share the columns of each step's product.
    Split columns;
    MapPlan activations[MAX_DIRECTIONS][MAX_CELL_ACTIVATIONS];
    size_t map_scratch_size;
} CellPlan;

// The vectors that a cell works with besides its gates, each of `hidden` floats.
enum { CELL_ONES, CELL_LOW, CELL_HIGH, CELL_SPARE, CELL_VECTORS };

typedef struct Cells {
    const CellPlan *plan;
    int direction;
    int64_t rows;
    Rows weights;         // this direction's strips, unless the rows read them narrow
    NarrowProduct narrow; // in that case
    const float *bias;    // these two may be NULL
    const float *peepholes;
    Rows x; // of the current step
    int64_t time;
    const int64_t *lengths; // a row keeps its state at times from its length on
    float *h;               // [rows, hidden]
    float *c;               // the same; a GRU keeps its reset h here
    float *gates;           // [2, rows, columns]
    float *vectors;         // [CELL_VECTORS, hidden]
    void *map_scratch;
} Cells;

// Fills the vectors that stay the same for all steps.
void cells_start(const Cells *cells);

void cells_step(const Cells *cells);
