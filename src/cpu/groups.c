#include "cpu/groups.h"

#include "cpu/copy.h"

enum {
    SHORT_SEGMENT = 16, // up to this length, combining a vector's lanes costs more than transposing
    FEW_GROUPS = 4,
    STAGED_FLOATS = 2048, // of each of x and y, so that they stay in L1
    STAGED_MULTIPLE = 64,
};

// Fills in the sizes and strides of the elements of a group.
static bool describe_members(const GroupsTask *task, const Array *whole, Groups *groups) {
    Array members[GROUP_OPERANDS];
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        members[i] = array_select_axes(&whole[i], task->axes);
    }
    Array y = array_select_axes(task->operands[GROUP_Y], task->axes);
    if (y.rank != 1) {
        array_coalesce(members, GROUP_OPERANDS);
    }
    int last = members[0].rank - 1;
    if (last > 1) {
        return false;
    }
    groups->segments = array_span(&members[0], 0, last);
    groups->length = members[0].sizes[last];
    groups->y_length = array_count(&y) / (array_count(&y) > 1 ? groups->segments : 1);
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        groups->operands[i].segment_stride = last > 0 ? members[i].strides[0] : 0;
        groups->operands[i].element_stride = groups->length > 1 ? members[i].strides[last] : 0;
    }
    if (y.rank == 1) {
        groups->operands[GROUP_Y].element_stride = y.strides[0];
    }
    return true;
}

// Each call takes the groups along the last axis, so that should not be a short one.
static void prefer_many_groups(Array *starts) {
    int last = starts[0].rank - 1;
    int longest = last;
    bool is_short = starts[0].sizes[last] < SHORT_SEGMENT && starts[0].strides[last] != 1;
    for (int axis = 0; axis < last && is_short; axis++) {
        longest = starts[0].sizes[axis] > max_i64(starts[0].sizes[longest], STAGED_MULTIPLE)
                      ? axis
                      : longest;
    }
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        Array before = starts[i];
        starts[i].sizes[last] = before.sizes[longest];
        starts[i].strides[last] = before.strides[longest];
        starts[i].sizes[longest] = before.sizes[last];
        starts[i].strides[longest] = before.strides[last];
    }
}

static void describe_starts(const GroupsTask *task, const Array *whole, GroupsPlan *plan) {
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        plan->starts[i] = array_select_axes(&whole[i], ~task->axes);
    }
    array_coalesce(plan->starts, GROUP_OPERANDS);
    int last = plan->starts[0].rank - 1;
    prefer_many_groups(plan->starts);
    plan->groups.count = plan->starts[0].sizes[last];
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        // A lone group has no stride of its own, and an absent operand must not be stepped through.
        bool is_repeated = plan->groups.count == 1 && i >= GROUP_SCALE;
        plan->groups.operands[i].group_stride = is_repeated ? 0 : plan->starts[i].strides[last];
    }
}

static bool is_zero_or_one(int64_t stride) {
    return stride == 0 || stride == 1;
}

static bool choose_direction(const GroupsTask *task, GroupsPlan *plan) {
    Groups *groups = &plan->groups;
    const GroupOperand *x = &groups->operands[GROUP_X];
    const GroupOperand *y = &groups->operands[GROUP_Y];
    const GroupOperand *scale = &groups->operands[GROUP_SCALE];
    const GroupOperand *bias = &groups->operands[GROUP_BIAS];
    bool along = !task->only_across && x->element_stride == 1 &&
                 (y->element_stride == 1 || groups->y_length == 1) &&
                 is_zero_or_one(scale->element_stride) && is_zero_or_one(bias->element_stride);
    bool across = is_zero_or_one(scale->group_stride) && is_zero_or_one(bias->group_stride);
    bool in_place = across && x->group_stride == 1 && y->group_stride == 1;
    bool staged = across && groups->segments == 1;
    bool is_short = groups->length <= SHORT_SEGMENT / (task->batches_rows ? 2 : 1) &&
                    groups->count >= FEW_GROUPS;
    groups->across = !along || (is_short && staged);
    plan->staged_count = 0;
    if (groups->across && !in_place) {
        int64_t fitting = ceil_div(STAGED_FLOATS, max_i64(groups->length, groups->y_length));
        plan->staged_count = min_i64(groups->count, round_up(fitting, STAGED_MULTIPLE));
    }
    return along || in_place || staged;
}

static Split split_groups(const CpuDevice *cpu, const GroupsTask *task, const GroupsPlan *plan) {
    const double cycles_per_group = 20;
    const Groups *groups = &plan->groups;
    int lanes = cpu->kernels->lanes;
    int64_t calls = array_count(&plan->starts[0]) / groups->count;
    int64_t length = max_i64(groups->length, groups->y_length);
    double cycles;
    if (groups->across) {
        cycles = (double)(plan->units_across * groups->segments * length) * task->cycles_per_vector;
    } else {
        double vectors = (double)(groups->segments * ceil_div(length, lanes));
        cycles = (double)groups->count * (vectors * task->cycles_per_vector + cycles_per_group);
    }
    size_t scratch =
        (size_t)(plan->staged_count * (groups->length + groups->y_length)) * sizeof(float);
    Split split = split_work(cpu, calls * plan->units_across, (double)calls * cycles, scratch);
    if (groups->across) {
        // Wider tasks fill their blocks and read longer runs of memory.
        int64_t blocks = calls * ceil_div(groups->count, STAGED_MULTIPLE);
        split.tasks = min_i64(split.tasks, max_i64(1, blocks / split.threads) * split.threads);
    }
    return split;
}

bool groups_plan(const CpuDevice *cpu, const GroupsTask *task, GroupsPlan *plan) {
    static const Array absent = {0};
    const Array *x = task->operands[GROUP_X];
    if (array_count(x) == 0) {
        return false;
    }
    Array whole[GROUP_OPERANDS];
    for (int i = 0; i < GROUP_OPERANDS; i++) {
        whole[i] = array_broadcast(task->operands[i] ? task->operands[i] : &absent, x);
    }
    plan->kernels = cpu->kernels;
    plan->kernel = task->kernel;
    plan->groups.settings = task->settings;
    describe_starts(task, whole, plan);
    if (!describe_members(task, whole, &plan->groups) || !choose_direction(task, plan)) {
        return false;
    }
    plan->unit = plan->groups.across ? cpu->kernels->lanes : 1;
    plan->units_across = ceil_div(plan->groups.count, plan->unit);
    plan->split = split_groups(cpu, task, plan);
    return true;
}

typedef struct GroupsJob {
    const GroupsPlan *plan;
    float *data[GROUP_OPERANDS];
    const GroupSettings *settings;
} GroupsJob;

// Rows are elements and columns are groups.
static CopyPlane staging_plane(const GroupOperand *from, const GroupOperand *to, int64_t length,
                               int64_t count) {
    return (CopyPlane){.width = sizeof(float),
                       .rows = length,
                       .columns = count,
                       .from_strides = {from->element_stride, from->group_stride},
                       .to_strides = {to->element_stride, to->group_stride}};
}

static void run_staged(const GroupsPlan *plan, Groups *groups, float *scratch) {
    GroupOperand x = groups->operands[GROUP_X];
    GroupOperand y = groups->operands[GROUP_Y];
    GroupOperand *staged_x = &groups->operands[GROUP_X];
    GroupOperand *staged_y = &groups->operands[GROUP_Y];
    if (x.group_stride != 1) {
        *staged_x = (GroupOperand){.group_stride = 1, .element_stride = plan->staged_count};
        staged_x->data = scratch;
        CopyPlane plane = staging_plane(&x, staged_x, groups->length, groups->count);
        cpu_copy_plane(plan->kernels, &plane, x.data, scratch);
    }
    if (y.group_stride != 1) {
        *staged_y = (GroupOperand){.group_stride = 1, .element_stride = plan->staged_count};
        staged_y->data = scratch + plan->staged_count * groups->length;
    }
    plan->kernel(groups);
    if (y.group_stride != 1) {
        CopyPlane plane = staging_plane(staged_y, &y, groups->y_length, groups->count);
        cpu_copy_plane(plan->kernels, &plane, staged_y->data, y.data);
    }
}

// Runs some of the groups of call number `call`.
static void run_call(const GroupsJob *job, int64_t call, Range range, void *scratch) {
    const GroupsPlan *plan = job->plan;
    while (range.first < range.end) {
        Groups groups = plan->groups;
        groups.settings = *job->settings;
        groups.count =
            min_i64(range.end - range.first, plan->staged_count ? plan->staged_count : INT64_MAX);
        for (int i = 0; i < GROUP_OPERANDS; i++) {
            const Array *starts = &plan->starts[i];
            groups.operands[i].data = job->data[i] +
                                      array_offset(starts, 0, starts->rank - 1, call) +
                                      range.first * groups.operands[i].group_stride;
        }
        range.first += groups.count;
        if (plan->staged_count) {
            run_staged(plan, &groups, scratch);
        } else {
            plan->kernel(&groups);
        }
    }
}

static void run_units(const void *context, Range units, void *scratch) {
    const GroupsJob *job = context;
    const GroupsPlan *plan = job->plan;
    for (int64_t call = units.first / plan->units_across; call * plan->units_across < units.end;
         call++) {
        int64_t start = call * plan->units_across;
        Range range = {max_i64(units.first - start, 0) * plan->unit,
                       min_i64((units.end - start) * plan->unit, plan->groups.count)};
        run_call(job, call, range, scratch);
    }
}

void groups_run(const GroupsPlan *plan, void *const data[GROUP_OPERANDS],
                const GroupSettings *settings, Seats seats) {
    float one = 1;
    float zero = 0;
    GroupsJob job = {.plan = plan,
                     .data = {data[GROUP_X], data[GROUP_Y],
                              data[GROUP_SCALE] ? data[GROUP_SCALE] : &one,
                              data[GROUP_BIAS] ? data[GROUP_BIAS] : &zero},
                     .settings = settings ? settings : &plan->groups.settings};
    split_run(&plan->split, run_units, &job, seats);
}
