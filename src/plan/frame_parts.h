// The inside of a frame, shared by binding, running and control flow.
#pragma once

#include "plan/block.h"
#include "plan/frame.h"

// How an operand gets its address just before its step runs.
typedef struct Address {
    void **data;
    int buffer;
    ptrdiff_t offset; // bytes
    size_t end;       // of the bytes that it reaches in the buffer
} Address;

typedef struct BoundStep {
    Launch launch;
    Frame *frame;
    Address *addresses;
    int address_count;
    int64_t *variables; // the values of the step's, as it is bound
    bool is_bound;
    bool done;     // it lasts, and has run since it was bound
    bool idle;     // all its outputs are empty
    bool is_brief; // a kernel on few elements
    int64_t *params;
    int64_t *elements; // that a READ brings to the host
    Frame *bodies[2];
    struct LoopState *loop;
    struct HostState *host;
    StepCost cost;
    bool changed;         // its sizes or addresses, since a stretch last ran it
    Recording *recording; // of the stretch that starts here
} BoundStep;

typedef struct BoundSegment {
    bool bound;
    int64_t *symbols; // the values that it is bound to
    size_t *slot_sizes;
    char **slots;
    Block *arenas;
} BoundSegment;

struct Frame {
    const Plan *plan;
    BoundStep *steps;
    BoundSegment *segments;
    char **bases;    // of each buffer
    size_t *sizes;   // of each buffer, as it is bound or has been given
    Block *dynamic;  // of each buffer; used by the dynamic ones
    Array *expected; // the shape of each input that the first segment is bound to
    Array *outputs;
    Block scratch;
    Block seats;
    size_t seat_stride;
};

// How many blocks hold a segment's slots.
int segment_arena_count(const Segment *segment);

// Gives each of the segment's temporaries its base, once they and their slots have sizes.
bool frame_place_buffers(Frame *frame, int segment_index, Error *error);

// Makes the frame's scratch memory and seats as large as a bound launch asks.
bool frame_reserve_scratch(Frame *frame, const Launch *launch, Error *error);

// Makes the segment's checks and binds its steps, unless its symbols are as they were last time.
// `inputs` are compared with the graph's when the first segment is bound.
bool frame_bind(Frame *frame, int segment_index, Run *run, const Array *inputs, Error *error);

// Gives the step's launch its addresses and its run. Fails if an operand is not within its buffer.
bool step_locate(BoundStep *step, const Run *run, Error *error);

// No model should cause this error. It stands between a wrong shape rule or pass and a stray
// access.
bool fail_stray_operand(Error *error);

// Copies on the step's queue, and counts that in its cost.
bool step_copy(BoundStep *step, Direction direction, void *to, const void *from, size_t size,
               Error *error);

// Brings the first `count` elements of a dense integer or bool array to the host.
bool step_read(BoundStep *step, const Array *array, int64_t count, int64_t *elements, Error *error);

// How many elements of its input a node gives to symbols.
int64_t elements_read(const Node *node);

bool run_kernel(BoundStep *step, Error *error);

bool step_is_recordable(const Step *step);
void step_discard_recording(BoundStep *step);
bool run_stretch(BoundStep *steps, int count, Run *run, Error *error);

struct HostState *host_create(Arena *arena, const Node *node);
void host_release(struct HostState *host);
bool run_host(BoundStep *step, Error *error);

struct LoopState *loop_create(Arena *arena, const Node *node);
void loop_release(struct LoopState *loop, const Device *device);
bool run_if(BoundStep *step, Run *run, Error *error);
bool run_loop(BoundStep *step, Run *run, Error *error);
