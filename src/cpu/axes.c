// Softmax, norm and resample: each is one plan over groups.
#include "cpu/groups.h"
#include "ir/layout.h"
#include "ref/number.h"

static void bind_task(Launch *launch, GroupsTask *task) {
    GroupsPlan *plan = launch->state;
    task->operands[GROUP_X] = &launch->call.inputs[0];
    task->operands[GROUP_Y] = &launch->call.outputs[0];
    if (groups_plan(launch_cpu(launch), task, plan)) {
        launch->seat_size = plan->split.seat_scratch;
    } else {
        cpu_bind_reference(launch);
    }
}

static void bind_softmax(Launch *launch) {
    const Attributes *attributes = &launch->call.node->attributes;
    GroupsTask task = {.kernel = launch_cpu(launch)->kernels->softmax,
                       .settings.logarithm = attributes->softmax.logarithm,
                       .axes = 1U << attributes->softmax.axis,
                       .batches_rows = !attributes->softmax.logarithm,
                       .cycles_per_vector = 10};
    bind_task(launch, &task);
}

static bool run_softmax(const Launch *launch, Error *error) {
    (void)error;
    void *data[GROUP_OPERANDS] = {launch->call.inputs[0].data, launch->call.outputs[0].data};
    groups_run(launch->state, data, NULL, launch->seats);
    return true;
}

const TunedKernel cpu_softmax = {
    .primitive = PRIMITIVE_SOFTMAX,
    .supports = cpu_is_float32,
    .kernel = {"softmax", sizeof(GroupsPlan), bind_softmax, run_softmax},
};

static void bind_norm(Launch *launch) {
    const Attributes *attributes = &launch->call.node->attributes;
    const Array *inputs = launch->call.inputs;
    GroupsTask task = {
        .kernel = launch_cpu(launch)->kernels->norm,
        .settings.norm = {attributes->norm.centered, (float)attributes->norm.epsilon},
        .axes = attributes->norm.axes,
        .operands[GROUP_SCALE] = is_present(&inputs[NORM_SCALE]) ? &inputs[NORM_SCALE] : NULL,
        .operands[GROUP_BIAS] = is_present(&inputs[NORM_BIAS]) ? &inputs[NORM_BIAS] : NULL,
        .batches_rows = true,
        .cycles_per_vector = 6};
    bind_task(launch, &task);
}

static bool run_norm(const Launch *launch, Error *error) {
    (void)error;
    const Array *inputs = launch->call.inputs;
    void *data[GROUP_OPERANDS] = {inputs[0].data, launch->call.outputs[0].data,
                                  inputs[NORM_SCALE].data, inputs[NORM_BIAS].data};
    groups_run(launch->state, data, NULL, launch->seats);
    return true;
}

const TunedKernel cpu_norm = {
    .primitive = PRIMITIVE_NORM,
    .supports = cpu_is_float32,
    .kernel = {"norm", sizeof(GroupsPlan), bind_norm, run_norm},
};

static bool resample_supports(const Node *node) {
    return cpu_is_float32(node) && node->inputs[RESAMPLE_WEIGHTS]->dtype == TALLOW_FLOAT32;
}

static bool resample_accepts(const Node *node, int index, const Operand *operand) {
    (void)node;
    const Layout *layout = &operand->layout;
    if (index != RESAMPLE_PLACES && index != RESAMPLE_WEIGHTS) {
        return true;
    }
    int last = sym_is(layout->shape.sizes[1], 1) ? 0 : 1;
    return layout_is_unit_stride(layout, last) && layout_can_merge(layout, 0, 2);
}

static void bind_resample(Launch *launch) {
    const double cycles_per_store = 2;
    GroupsTask task = {.kernel = launch_cpu(launch)->kernels->resample,
                       .axes = 1U << launch->call.node->attributes.axis,
                       .only_across = true,
                       .cycles_per_vector = (double)launch->call.inputs[RESAMPLE_PLACES].sizes[1] +
                                            cycles_per_store};
    bind_task(launch, &task);
}

static bool run_resample(const Launch *launch, Error *error) {
    (void)error;
    const Array *inputs = launch->call.inputs;
    GroupSettings settings = {.taps = {.places = inputs[RESAMPLE_PLACES].data,
                                       .weights = inputs[RESAMPLE_WEIGHTS].data,
                                       .count = inputs[RESAMPLE_PLACES].sizes[1]}};
    void *data[GROUP_OPERANDS] = {inputs[0].data, launch->call.outputs[0].data};
    groups_run(launch->state, data, &settings, launch->seats);
    return true;
}

const TunedKernel cpu_resample = {
    .primitive = PRIMITIVE_RESAMPLE,
    .supports = resample_supports,
    .accepts = resample_accepts,
    .kernel = {"resample", sizeof(GroupsPlan), bind_resample, run_resample},
};
