// What the planner and the executor need of a device, and what they hand its kernels.
//
// A device sees nodes of every primitive but INPUT, CONST, VIEW, READ, IF, LOOP and HOST. Views
// become strides on the operands of their readers. A CONCAT reaches it only with a single part:
// that is the planner's way to ask for a copy, with any strides on both sides.
#pragma once

#include "ir/call.h"
#include "plan/queue.h"

typedef struct Device Device;
typedef struct Launch Launch;

// Where a value is stored.
typedef struct Operand {
    struct Buffer *buffer; // NULL for an absent input
    Blob *blob;            // the buffer's contents, if they are constant
    Layout layout;
} Operand;

typedef bool KernelFunction(const Launch *launch, Error *error);

typedef struct Kernel {
    const char *name;
    size_t state_size;
    // Optional. Called whenever its sizes change, before addresses are known, and never for a step
    // with only empty outputs. Does all that depends on sizes, quickly and with no allocation:
    // fills the launch's state and sets its scratch sizes. It may also replace the launch's name
    // and function.
    void (*bind)(Launch *launch);
    KernelFunction *run;
} Kernel;

// One launch does the work of at most this many steps before it.
enum { MOST_JOINED = 2 };

// One node of a plan. Immutable once compiled, and shared by concurrent runs.
typedef struct Step {
    const Node *node;
    Operand *inputs;
    Operand *outputs;
    const Kernel *kernel;
    const void *data; // the kernel's own, such as packed weights
    uint32_t packed;  // bit n: the kernel has its own copy of input n, whose Array gets no data
    bool rounded;     // that copy is in 16 bits, as the `fast` precision allows
    // While its kernel is selected: the step just before, if input 0 is that step's result and has
    // no other reader. A kernel that may do that step's work too says that it `joins` it. What the
    // earlier step reads then lives as long as what this one does.
    const struct Step *feeder;
    bool joins;
    bool lasts;          // its results stay right until sizes change
    LIST(int) variables; // with a kernel: the ids of the Syms in it that are not constants
    struct Plan *bodies[2];
    BlobStore *blobs; // for constants that the kernel makes up
} Step;

// Scratch memory for each of a device's threads. A thread's stays at one address from step to step:
// writing to memory that another core has cached can cost more than the step itself.
typedef struct Seats {
    char *memory;
    size_t stride;
} Seats;

static inline void *seat_scratch(Seats seats, int seat) {
    return seats.memory ? seats.memory + (size_t)seat * seats.stride : NULL;
}

// One step, bound to sizes. Belongs to one run at a time.
struct Launch {
    Call call;
    const Step *step;
    const Device *device;
    Queue *queue;
    Launch *joined; // if the step joins the one before; that is bound first
    const char *name;
    KernelFunction *run;
    void *state; // kernel->state_size bytes, as bind() left them
    // Scratch memory is aligned to a cache line, and holds nothing from one call to the next.
    size_t scratch_size;
    size_t seat_size;
    void *scratch;
    Seats seats;
};

// For a launch whose work a later one does. Its outputs are then never written.
void launch_defer(Launch *launch);
bool launch_is_deferred(const Launch *launch);

// Stands for a node's first output where an input's number is expected; OUTPUT_OPERAND - n is
// output n.
enum { OUTPUT_OPERAND = -1 };

typedef enum Precision {
    PRECISION_F32,
    PRECISION_FAST, // float32 products may round their operands as far as TF32 does
} Precision;

struct Device {
    const char *name;
    Precision precision; // set before anything is compiled
    bool rounds_weights; // at that precision: it keeps float32 weights in 16 bits
    int seat_count;
    int host_threads; // that work on the host may use, such as HOST nodes

    // While compiling, under an arena guard. Whether the node's kernel can work on an operand that
    // is not dense; if not, the planner copies it. Dense operands are always acceptable.
    bool (*accepts)(const Device *device, const Node *node, int index, const Operand *operand);
    // Sets the step's kernel and, from `arena` or in forms of its blobs, whatever that prepares.
    void (*select)(Device *device, Arena *arena, Step *step);
    // The address at which kernels can read a constant for as long as its store lives.
    const void *(*constant)(Device *device, Blob *blob);

    // While running. Memory is aligned to a cache line; NULL, with an error, if there is none.
    void *(*allocate)(const Device *device, size_t size, Error *error);
    void (*release)(const Device *device, void *memory);
    const QueueFunctions *queues; // NULL if the device works in host memory
};

// Names a step's node, or the origin if there is one, in front of the error. Returns false.
bool blame(const Node *node, Error *error);
bool blame_origin(const Origin *origin, Error *error);
