// Pads. The threads share the copying of the input, and the reference kernel then adds the borders.
#include "cpu/split.h"
#include "ref/ref.h"

typedef struct PadState {
    Split split;
    int axis; // along which the input is sliced
} PadState;

static void copy_slice(const void *context, Range range, void *scratch) {
    (void)scratch;
    const Launch *launch = context;
    int axis = ((const PadState *)launch->state)->axis;
    Array pair[] = {launch->call.inputs[0], ref_pad_middle(&launch->call)};
    for (int i = 0; i < COUNT_OF(pair); i++) {
        pair[i].data = array_at(&pair[i], range.first * pair[i].strides[axis]);
        pair[i].sizes[axis] = range.end - range.first;
    }
    array_copy(&pair[0], &pair[1]);
}

static bool run(const Launch *launch, Error *error) {
    (void)error;
    split_run(&((const PadState *)launch->state)->split, copy_slice, launch, launch->seats);
    ref_pad_borders(&launch->call);
    return true;
}

static void bind(Launch *launch) {
    const double cycles_per_byte = 0.07;
    const CpuDevice *cpu = launch_cpu(launch);
    const Array *x = &launch->call.inputs[0];
    if (x->rank == 0 || array_count(x) == 0) {
        cpu_bind_reference(launch);
        return;
    }
    PadState *state = launch->state;
    state->axis = 0;
    while (state->axis < x->rank - 1 && x->sizes[state->axis] < cpu->threads) {
        state->axis++;
    }
    double bytes = (double)array_count(x) * (double)dtype_size(x->dtype);
    state->split = split_work(cpu, x->sizes[state->axis], bytes * cycles_per_byte, 0);
}

const TunedKernel cpu_pad = {
    .primitive = PRIMITIVE_PAD,
    .kernel = {"pad", sizeof(PadState), bind, run},
};
