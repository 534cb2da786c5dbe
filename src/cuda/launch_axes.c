// Launches the kernels that work along axes.
#include <stdlib.h>

#include "cuda/launch.h"

enum {
    MEMBERS_PER_THREAD = 4,
    MEMBERS_BEFORE_SPREADING = 32, // for each thread
    BLOCKS_TO_FILL = 4,            // a multiprocessor
    MOST_FOLDS = 3,
    FEWEST_NEIGHBOURS = 8, // floats in the smallest transaction with memory
};

// Neighbouring threads should read neighbouring elements, be those of one group or of several.
static void choose_teams(GroupArguments *arguments) {
    const Array *groups = &arguments->groups[GROUP_X];
    const Array *members = &arguments->members[GROUP_X];
    arguments->team_is_close =
        arguments->group_count == 1 ||
        llabs(members->strides[members->rank - 1]) <= llabs(groups->strides[groups->rank - 1]);
    int64_t most = arguments->team_is_close ? BLOCK_THREADS : BLOCK_THREADS / FEWEST_NEIGHBOURS;
    arguments->team =
        (int)min_i64(power_of_two_above(arguments->member_count / MEMBERS_PER_THREAD), most);
}

// `operands` are in the order of GROUP_X and the rest; each gets x's shape by broadcasting. An
// output that is shorter along the axes is only ever given the members that it has.
static GroupArguments group_arguments(const Launch *launch, const Array *const *operands,
                                      AxisSet axes) {
    const Array *x = operands[GROUP_X];
    GroupArguments arguments = {.attributes = launch->call.node->attributes, .spread = 1};
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        bool present = operands[i] && operands[i]->dtype != TALLOW_UNDEFINED;
        Array whole = array_broadcast(present ? operands[i] : x, x);
        whole.data = present ? whole.data : NULL;
        arguments.groups[i] = array_select_axes(&whole, ~axes);
        arguments.members[i] = array_select_axes(&whole, axes);
    }
    array_coalesce(arguments.groups, GROUP_OPERANDS);
    array_coalesce(arguments.members, GROUP_OPERANDS);
    arguments.group_count = array_count(&arguments.groups[GROUP_X]);
    arguments.member_count = array_count(&arguments.members[GROUP_X]);
    choose_teams(&arguments);
    return arguments;
}

static GroupArguments from_x_to_y(const Launch *launch, AxisSet axes) {
    const Array *operands[GROUP_OPERANDS] = {&launch->call.inputs[0], &launch->call.outputs[0]};
    return group_arguments(launch, operands, axes);
}

static bool launch_teams(const Launch *launch, Function function, const GroupArguments *arguments,
                         Error *error) {
    Grid grid = grid_for(launch, arguments->group_count * arguments->team, BLOCK_THREADS);
    return launch_kernel(launch, function, grid, arguments, error);
}

static bool finds_extremes(const Node *node) {
    Reduction kind = node->attributes.reduce.kind;
    return node->primitive == PRIMITIVE_REDUCE && (kind == REDUCE_ARGMIN || kind == REDUCE_ARGMAX);
}

// Few large groups are each spread over several blocks, except to find where an extreme lies.
static GroupArguments statistics_arguments(const Launch *launch) {
    const Call *call = &launch->call;
    const Attributes *attributes = &call->node->attributes;
    GroupArguments arguments;
    if (call->node->primitive == PRIMITIVE_NORM) {
        const Array *operands[] = {&call->inputs[0], &call->outputs[0], &call->inputs[1],
                                   &call->inputs[2]};
        arguments = group_arguments(launch, operands, attributes->norm.axes);
    } else {
        bool reduces = call->node->primitive == PRIMITIVE_REDUCE;
        arguments =
            from_x_to_y(launch, reduces ? attributes->reduce.axes : 1U << attributes->softmax.axis);
    }
    int64_t each = arguments.member_count / arguments.team;
    if (each > MEMBERS_BEFORE_SPREADING && !finds_extremes(call->node)) {
        int64_t blocks = ceil_div(arguments.group_count * arguments.team, BLOCK_THREADS);
        int64_t room = (int64_t)launch_limits(launch)->multiprocessors * BLOCKS_TO_FILL / blocks;
        arguments.spread = (int)max_i64(min_i64(room, each * 4 / MEMBERS_BEFORE_SPREADING), 1);
    }
    arguments.totals = launch->scratch;
    return arguments;
}

static void bind_statistics(Launch *launch) {
    GroupArguments arguments = statistics_arguments(launch);
    size_t totals = (size_t)(arguments.group_count * arguments.spread) * MOST_FOLDS;
    launch->scratch_size = arguments.spread > 1 ? totals * sizeof(double) : 0;
}

static bool launch_folds(const Launch *launch, Function function, GroupArguments *arguments,
                         int folds, Error *error) {
    Grid grid = grid_for(launch, arguments->group_count * arguments->team, BLOCK_THREADS);
    for (; arguments->pass <= (arguments->spread > 1 ? folds : 0); arguments->pass++) {
        grid.layers =
            function == FUNCTION_REDUCE && arguments->pass == folds ? 1 : arguments->spread;
        if (!launch_kernel(launch, function, grid, arguments, error)) {
            return false;
        }
    }
    return true;
}

static bool can_be_held(const GroupArguments *arguments) {
    bool can = arguments->groups[GROUP_X].dtype == TALLOW_FLOAT32 &&
               arguments->member_count % QUAD == 0 &&
               arguments->member_count <= (int64_t)BLOCK_THREADS * HELD_QUADS * QUAD;
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        Array rows = arguments->groups[i];
        can = can && rows.rank < MAX_RANK && arguments->members[i].rank == 1;
        if (can && rows.data) {
            rows.strides[rows.rank++] = arguments->members[i].strides[0];
            can = is_grouped(&rows, QUAD);
        }
    }
    return can;
}

static bool launch_rows(const Launch *launch, Function streamed, Function held, int folds,
                        Error *error) {
    GroupArguments arguments = statistics_arguments(launch);
    if (!can_be_held(&arguments)) {
        return launch_folds(launch, streamed, &arguments, folds, error);
    }
    arguments.team =
        (int)power_of_two_above(ceil_div(arguments.member_count, (int64_t)HELD_QUADS * QUAD));
    arguments.team_is_close = true;
    return launch_teams(launch, held, &arguments, error);
}

static void prepare_reduce(CudaDevice *cuda, Arena *arena, Step *step) {
    (void)arena;
    if (finds_extremes(step->node)) {
        cuda_require_module(cuda, MODULE_axes);
    }
}

static bool run_reduce(const Launch *launch, Error *error) {
    GroupArguments arguments = statistics_arguments(launch);
    return finds_extremes(launch->call.node)
               ? launch_teams(launch, FUNCTION_EXTREMES, &arguments, error)
               : launch_folds(launch, FUNCTION_REDUCE, &arguments, 1, error);
}

const CudaKernel cuda_reduce = {.module = MODULE_statistics,
                                .prepare = prepare_reduce,
                                .kernel = {"reduce", 0, bind_statistics, run_reduce}};

static bool run_softmax(const Launch *launch, Error *error) {
    int folds = launch->call.node->attributes.softmax.logarithm ? MOST_FOLDS : 2;
    return launch_rows(launch, FUNCTION_SOFTMAX, FUNCTION_SOFTMAX_F32, folds, error);
}

const CudaKernel cuda_softmax = {.module = MODULE_statistics,
                                 .kernel = {"softmax", 0, bind_statistics, run_softmax}};

static bool run_norm(const Launch *launch, Error *error) {
    int folds = launch->call.node->attributes.norm.centered ? MOST_FOLDS : 1;
    return launch_rows(launch, FUNCTION_NORM, FUNCTION_NORM_F32, folds, error);
}

const CudaKernel cuda_norm = {.module = MODULE_statistics,
                              .kernel = {"norm", 0, bind_statistics, run_norm}};

static bool run_scan(const Launch *launch, Error *error) {
    GroupArguments arguments = from_x_to_y(launch, 1U << launch->call.node->attributes.scan.axis);
    arguments.team = 1;
    return launch_teams(launch, FUNCTION_SCAN, &arguments, error);
}

const CudaKernel cuda_scan = {.module = MODULE_axes, .kernel = {"scan", .run = run_scan}};

static GroupArguments sort_arguments(const Launch *launch) {
    const Call *call = &launch->call;
    int axis = call->node->attributes.sort.axis;
    const Array *operands[GROUP_OPERANDS] = {&call->inputs[0], &call->outputs[0],
                                             &call->outputs[1]};
    GroupArguments arguments = group_arguments(launch, operands, 1U << axis);
    arguments.team = BLOCK_THREADS;
    arguments.kept = call->outputs[0].sizes[axis];
    arguments.padded = power_of_two_above(arguments.member_count);
    arguments.keys = launch->scratch;
    return arguments;
}

static void bind_sort(Launch *launch) {
    GroupArguments arguments = sort_arguments(launch);
    Grid grid = grid_for(launch, arguments.group_count * arguments.team, BLOCK_THREADS);
    launch->scratch_size = (size_t)(grid.blocks * arguments.padded) * 2 * sizeof(uint64_t);
}

static bool run_sort(const Launch *launch, Error *error) {
    GroupArguments arguments = sort_arguments(launch);
    return launch_teams(launch, FUNCTION_SORT, &arguments, error);
}

const CudaKernel cuda_sort = {.module = MODULE_axes, .kernel = {"sort", 0, bind_sort, run_sort}};

static bool run_compact(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    CompactArguments arguments = {call->inputs[0], call->outputs[0], call->outputs[1].data};
    return launch_kernel(launch, FUNCTION_COMPACT, (Grid){.blocks = 1, .threads = BLOCK_THREADS},
                         &arguments, error);
}

const CudaKernel cuda_compact = {.module = MODULE_axes, .kernel = {"compact", .run = run_compact}};
