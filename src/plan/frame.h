// Runs a plan. A frame holds what one run at a time needs: the steps bound to sizes, and the
// memory.
//
// A step is bound again only when its sizes change, and memory only ever grows, so running at
// a size seen before allocates nothing but the outputs.
#pragma once

#include "base/allowance.h"
#include "plan/plan.h"

typedef struct Frame Frame;

// Looks at a step that has just finished, on the device too. False ends the run.
typedef bool StepObserver(void *context, const Launch *launch, Error *error);

// One run, as the frames of a plan and its bodies share it.
typedef struct Run {
    int64_t *values; // of each Sym, by id
    uint64_t nonce;
    Queue *queue;
    Allowance *allowance; // or NULL
    unsigned brief_steps; // so far
    // With a queue: the inputs again, with host copies of those whose elements define symbols.
    // The outermost frame takes them and leaves NULL.
    const Array *host_inputs;
    // Asked for the output of each of the plan's growths, by the growth's number. It makes room
    // behind the input, whose elements it may move, and sets the output's data and strides.
    OutputAllocator room;
    bool timed;
    StepObserver *observe; // may be given in a timed run
    void *observe_context;
    Arena heap; // for what host functions make; whoever starts the run releases it
    // Why a run failed, besides its error. A clash that a misfit might explain counts as both.
    bool misfit;      // the inputs break one of the plan's assumptions
    bool sizes_clash; // they break one of the model's own rules about sizes
    bool answered;    // the misfit was a question
    int64_t answer;
} Run;

// Runs under an arena guard. The frame lives in `arena`, but must be released before that is.
Frame *frame_create(Arena *arena, const Plan *plan);
void frame_release(Frame *frame);

// `inputs` are in the device's memory and dense, with the types and ranks of the graph's. Each
// output is asked of `allocator` at most once, and all are if the run succeeds. For the exceptions
// to both, see Growth.
bool frame_run(Frame *frame, Run *run, const Array *inputs, OutputAllocator allocator,
               Error *error);

// Sets the values of the symbols that a node's outputs define. The arrays whose elements define
// symbols must be on the host.
void define_symbols(const Node *node, const Array *arrays, int64_t *values);

// What a step has taken in timed runs.
typedef struct StepCost {
    int64_t calls;
    double seconds; // without those of its bodies
    double flops;
    size_t uploaded;
    size_t downloaded;
} StepCost;

// Visits, in order, each step that timed runs have called since the last visit. A NULL visitor only
// clears the costs.
typedef void StepVisitor(void *context, const Launch *launch, const StepCost *cost);
void frame_visit_costs(Frame *frame, StepVisitor *visit, void *context);

// The device memory that the frame holds for values and for kernels' scratch.
size_t frame_memory(const Frame *frame);
