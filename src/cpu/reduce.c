// Sums, means, minima and maxima.
//
// A few long groups, as in a global pool, go in two stages: equal parts of each group are reduced
// side by side, and then their results. Threads then read whole stretches of memory. The parts
// depend on sizes alone, so the thread count does not change the result.
#include "cpu/groups.h"

enum { FEW_RESULTS = 2048, MOST_PARTS = 16, ELEMENTS_PER_PART = 32 << 10 };

typedef struct ReduceState {
    GroupsPlan stages[2];
    size_t partial_bytes;
} ReduceState;

static bool supports(const Node *node) {
    Reduction kind = node->attributes.reduce.kind;
    return cpu_is_float32(node) && kind != REDUCE_PRODUCT;
}

static bool plan_stage(const Launch *launch, const Array *x, const Array *y, AxisSet axes,
                       GroupsPlan *plan) {
    static const Reducer reducers[] = {
        [REDUCE_SUM] = REDUCER_SUM,
        [REDUCE_MEAN] = REDUCER_MEAN,
        [REDUCE_MIN] = REDUCER_MIN,
        [REDUCE_MAX] = REDUCER_MAX,
    };
    GroupsTask task = {.kernel = launch_cpu(launch)->kernels->reduce,
                       .settings.reducer = reducers[launch->call.node->attributes.reduce.kind],
                       .axes = axes,
                       .operands = {x, y},
                       .cycles_per_vector = 2};
    return groups_plan(launch_cpu(launch), &task, plan);
}

// The array with two more axes, of these sizes and strides, one in front and one behind.
static Array enclose(const Array *array, int64_t parts, int64_t part_stride, int64_t length,
                     int64_t stride) {
    Array enclosed = {
        .dtype = array->dtype, .rank = array->rank + 2, .sizes = {parts}, .strides = {part_stride}};
    for (int axis = 0; axis < array->rank; axis++) {
        enclosed.sizes[1 + axis] = array->sizes[axis];
        enclosed.strides[1 + axis] = array->strides[axis];
    }
    enclosed.sizes[1 + array->rank] = length;
    enclosed.strides[1 + array->rank] = stride;
    return enclosed;
}

static bool plan_two_stages(const Launch *launch, ReduceState *state) {
    const Array *x = &launch->call.inputs[0];
    AxisSet axes = launch->call.node->attributes.reduce.axes;
    int64_t parts = min_i64(MOST_PARTS, array_count(x) / ELEMENTS_PER_PART);
    Array starts = array_select_axes(x, ~axes);
    Array members = array_select_axes(x, axes);
    array_coalesce(&members, 1);
    while (parts > 1 && members.sizes[0] % parts != 0) {
        parts--;
    }
    if (parts <= 1 || array_count(&starts) > FEW_RESULTS || members.rank > 1 ||
        starts.rank + 2 > MAX_RANK) {
        return false;
    }
    int64_t length = members.sizes[0] / parts;
    Array cut = enclose(&starts, parts, length * members.strides[0], length, members.strides[0]);
    Array results = array_select_axes(&launch->call.outputs[0], ~axes);
    Array y = enclose(&results, 1, 0, 1, 0);
    Array partial = enclose(&results, parts, 0, 1, 0);
    partial = array_dense(x->dtype, partial.rank, partial.sizes, NULL);
    state->partial_bytes =
        (size_t)round_up(array_count(&partial) * (int64_t)sizeof(float), CACHE_LINE);
    return plan_stage(launch, &cut, &partial, 1U << (cut.rank - 1), &state->stages[0]) &&
           plan_stage(launch, &partial, &y, 1U, &state->stages[1]);
}

static bool run_one_stage(const Launch *launch, Error *error) {
    (void)error;
    const ReduceState *state = launch->state;
    void *data[GROUP_OPERANDS] = {launch->call.inputs[0].data, launch->call.outputs[0].data};
    groups_run(&state->stages[0], data, NULL, launch->seats);
    return true;
}

static bool run_two_stages(const Launch *launch, Error *error) {
    (void)error;
    const ReduceState *state = launch->state;
    void *first[GROUP_OPERANDS] = {launch->call.inputs[0].data, launch->scratch};
    void *second[GROUP_OPERANDS] = {launch->scratch, launch->call.outputs[0].data};
    groups_run(&state->stages[0], first, NULL, launch->seats);
    groups_run(&state->stages[1], second, NULL, launch->seats);
    return true;
}

static void bind(Launch *launch) {
    const Call *call = &launch->call;
    ReduceState *state = launch->state;
    bool is_bounded = !cpu_repeats_vastly(&call->inputs[0]);
    if (is_bounded && plan_two_stages(launch, state)) {
        size_t first = state->stages[0].split.seat_scratch;
        size_t second = state->stages[1].split.seat_scratch;
        launch->scratch_size = state->partial_bytes;
        launch->seat_size = first > second ? first : second;
        launch->run = run_two_stages;
    } else if (is_bounded && plan_stage(launch, &call->inputs[0], &call->outputs[0],
                                        call->node->attributes.reduce.axes, &state->stages[0])) {
        launch->seat_size = state->stages[0].split.seat_scratch;
    } else {
        cpu_bind_reference(launch);
    }
}

const TunedKernel cpu_reduce = {
    .primitive = PRIMITIVE_REDUCE,
    .supports = supports,
    .kernel = {"reduce", sizeof(ReduceState), bind, run_one_stage},
};
