// Runs a planned map; see map.h.
#include "ref/map.h"
#include "ref/strip.h"

typedef struct Strip {
    int64_t outer; // the row-major index among the axes before the one that is cut
    int64_t first_row;
    int64_t rows;
    int64_t count;
} Strip;

typedef struct Machine {
    const MapPlan *plan;
    const Array *inputs;
    char *output;
    char *staging;
    char *registers;
    Strip strip;
    const void *values[PROGRAM_MAX_LENGTH];
    // For a load or a constant: where the register's numbers came from, and how many there are.
    const void *sources[PROGRAM_MAX_LENGTH];
    int64_t held[PROGRAM_MAX_LENGTH];
} Machine;

static int64_t byte_offset(const Machine *machine, const MapAccess *access) {
    const MapPlan *plan = machine->plan;
    int64_t offset = machine->strip.first_row * access->strides[plan->axis];
    int64_t outer = machine->strip.outer;
    for (int axis = plan->axis - 1; outer > 0; axis--) {
        offset += outer % plan->sizes[axis] * access->strides[axis];
        outer /= plan->sizes[axis];
    }
    return offset * access->width;
}

// Copies the strip between an operand's own strides and dense memory, in either direction.
static void copy_strip(const Machine *machine, const MapAccess *access, const void *strided,
                       void *dense, bool to_dense) {
    const MapPlan *plan = machine->plan;
    int rank = plan->rank - plan->axis;
    if (rank <= 2) {
        int64_t columns = plan->sizes[plan->rank - 1];
        CopyPlane plane = {
            .width = (size_t)access->width,
            .rows = rank == 2 ? machine->strip.rows : 1,
            .columns = rank == 2 ? columns : machine->strip.rows,
        };
        int64_t *own_strides = to_dense ? plane.from_strides : plane.to_strides;
        int64_t *dense_strides = to_dense ? plane.to_strides : plane.from_strides;
        own_strides[0] = access->strides[plan->axis];
        own_strides[1] = access->strides[plan->rank - 1];
        dense_strides[0] = columns;
        dense_strides[1] = 1;
        array_copy_plane(&plane, to_dense ? strided : dense, to_dense ? dense : (void *)strided);
        return;
    }
    Array own = {.data = (void *)strided, .dtype = access->dtype, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        own.sizes[axis] = axis == 0 ? machine->strip.rows : plan->sizes[plan->axis + axis];
        own.strides[axis] = access->strides[plan->axis + axis];
    }
    Array packed = array_dense(own.dtype, rank, own.sizes, dense);
    array_copy(to_dense ? &own : &packed, to_dense ? &packed : &own);
}

static void widen(const Machine *machine, DType dtype, const void *from, void *to) {
    const MapFunctions *functions = machine->plan->functions;
    const void *operands[3] = {from, from, from};
    if (dtype == TALLOW_FLOAT16 && functions->load_f16) {
        functions->load_f16(machine->strip.count, operands, to);
    } else if (dtype == TALLOW_UINT8 && functions->load_u8) {
        functions->load_u8(machine->strip.count, operands, to);
    } else {
        dtype_load(dtype, from, 1, machine->strip.count, to);
    }
}

static void narrow(const Machine *machine, DType dtype, const void *from, void *to) {
    const MapFunctions *functions = machine->plan->functions;
    const void *operands[3] = {from, from, from};
    if (dtype == TALLOW_FLOAT16 && functions->store_f16) {
        functions->store_f16(machine->strip.count, operands, to);
    } else if (dtype == TALLOW_UINT8 && functions->store_u8) {
        functions->store_u8(machine->strip.count, operands, to);
    } else {
        dtype_store(dtype, from, machine->strip.count, to, 1);
    }
}

// Whether a step's register must be filled from `source`. Records that it is.
static bool needs_filling(Machine *machine, int index, const void *source) {
    if (machine->held[index] >= machine->strip.count && machine->sources[index] == source) {
        return false;
    }
    machine->sources[index] = source;
    machine->held[index] = machine->strip.count;
    return true;
}

static const void *load(Machine *machine, int index, void *target) {
    int input = machine->plan->steps[index].operands[0];
    const MapAccess *access = &machine->plan->inputs[input];
    const void *source = (const char *)machine->inputs[input].data + byte_offset(machine, access);
    if (access->is_dense && !access->is_narrow) {
        return source;
    }
    if (!needs_filling(machine, index, source)) {
        return target;
    }
    if (!access->is_dense) {
        copy_strip(machine, access, source, access->is_narrow ? machine->staging : target, true);
    }
    if (access->is_narrow) {
        widen(machine, access->dtype, access->is_dense ? source : machine->staging, target);
    }
    return target;
}

static const void *fill(Machine *machine, int index, void *target) {
    const MapStep *step = &machine->plan->steps[index];
    if (needs_filling(machine, index, &step->constant)) {
        CopyPlane plane = {
            .width = dtype_size(dtype_widened(step->dtype)),
            .rows = 1,
            .columns = machine->strip.count,
            .to_strides = {0, 1},
        };
        array_copy_plane(&plane, &step->constant, target);
    }
    return target;
}

static const void *compute(const Machine *machine, const MapStep *step, void *target) {
    const void *operands[3] = {machine->values[step->operands[0]],
                               machine->values[step->operands[1]],
                               machine->values[step->operands[2]]};
    int64_t count = machine->strip.count;
    if (step->function) {
        step->function(count, operands, target);
    } else if (step->op == SCALAR_CAST) {
        dtype_convert(step->operand_dtype, operands[0], count, step->dtype, target);
    } else {
        strip_apply(step->op, dtype_arithmetic(step->operand_dtype), count, operands, target);
    }
    if (step->narrows) {
        narrow(machine, step->dtype, target, machine->staging);
        widen(machine, step->dtype, machine->staging, target);
    }
    return target;
}

static void store(const Machine *machine, const void *result, void *destination) {
    const MapAccess *access = &machine->plan->output;
    if (access->is_narrow) {
        void *narrowed = access->is_dense ? destination : machine->staging;
        narrow(machine, access->dtype, result, narrowed);
        result = narrowed;
    }
    if (result != destination) {
        copy_strip(machine, access, destination, (void *)result, false);
    }
}

static void run_strip(Machine *machine) {
    const MapPlan *plan = machine->plan;
    void *destination = machine->output + byte_offset(machine, &plan->output);
    bool writes_in_place = plan->output.is_dense && !plan->output.is_narrow;
    const void *result = NULL;
    for (int i = 0; i < plan->step_count; i++) {
        const MapStep *step = &plan->steps[i];
        void *target = machine->registers + step->target * plan->register_size;
        if (step->op == SCALAR_LOAD) {
            result = load(machine, i, target);
        } else if (step->op == SCALAR_CONSTANT) {
            result = fill(machine, i, target);
        } else {
            bool is_last = i == plan->step_count - 1;
            result = compute(machine, step, is_last && writes_in_place ? destination : target);
        }
        machine->values[i] = result;
    }
    store(machine, result, destination);
}

void map_run(const MapPlan *plan, const Array *inputs, void *output, int64_t first, int64_t end,
             void *scratch) {
    // Not zeroed as a whole: that would cost as much as a small map does.
    Machine machine;
    machine.plan = plan;
    machine.inputs = inputs;
    machine.output = output;
    machine.staging = scratch;
    machine.registers = (char *)scratch + plan->register_size;
    for (int i = 0; i < plan->step_count; i++) {
        machine.sources[i] = NULL;
        machine.held[i] = 0;
    }
    for (int64_t index = first; index < end; index++) {
        Strip *strip = &machine.strip;
        strip->outer = index / plan->strips_per_axis;
        strip->first_row = index % plan->strips_per_axis * plan->rows;
        strip->rows = min_i64(plan->rows, plan->sizes[plan->axis] - strip->first_row);
        strip->count = strip->rows * plan->row_count;
        run_strip(&machine);
    }
}
