// Plans the strips and registers of a map; see map.h.
#include <string.h>

#include "ir/scalar_math.h"
#include "ref/map.h"

enum { MAX_STRIP = 1024 };

static const MapFunctions NO_FUNCTIONS;

static void cut_strips(const Array *output, MapPlan *plan) {
    plan->rank = output->rank;
    memcpy(plan->sizes, output->sizes, sizeof plan->sizes);
    plan->axis = output->rank - 1;
    plan->row_count = 1;
    while (plan->axis > 0 && plan->row_count * output->sizes[plan->axis] <= MAX_STRIP / 2) {
        plan->row_count *= output->sizes[plan->axis];
        plan->axis--;
    }
    int64_t size = output->sizes[plan->axis];
    plan->rows = max_i64(1, min_i64(size, MAX_STRIP / plan->row_count));
    plan->strips_per_axis = ceil_div(size, plan->rows);
    plan->strip_count = plan->strips_per_axis * array_span(output, 0, plan->axis);
}

static MapAccess plan_access(const MapPlan *plan, const Array *array) {
    Array strip = array_axes(array, plan->axis, array->rank);
    strip.sizes[0] = plan->rows;
    MapAccess access = {
        .dtype = array->dtype,
        .is_dense = array_is_dense(&strip),
        .is_narrow = array->dtype != dtype_widened(array->dtype),
        .width = (int64_t)dtype_size(array->dtype),
    };
    memcpy(access.strides, array->strides, sizeof access.strides);
    return access;
}

static MapFunction *choose_function(const MapFunctions *functions, const MapStep *step) {
    Arithmetic arithmetic = dtype_arithmetic(step->operand_dtype);
    if (step->op != SCALAR_CAST) {
        return arithmetic == ARITHMETIC_F32 ? functions->f32[step->op] : NULL;
    }
    if (arithmetic == ARITHMETIC_F32 && dtype_arithmetic(step->dtype) == ARITHMETIC_F32) {
        return functions->f32[SCALAR_CAST];
    }
    bool is_i32_to_f32 = arithmetic == ARITHMETIC_I32 && step->dtype == TALLOW_FLOAT32;
    return is_i32_to_f32 ? functions->i32_to_f32 : NULL;
}

static MapStep plan_step(const Program *program, int index, const MapFunctions *functions) {
    const Instruction *instruction = &program->code[index];
    MapStep step = {.op = instruction->op, .dtype = instruction->dtype};
    int arity = scalar_op_info(step.op)->arity;
    if (arity == 0) {
        step.operands[0] = instruction->operands[0];
        dtype_convert(step.dtype, &instruction->constant, 1, step.dtype, &step.constant);
        return step;
    }
    for (int i = 0; i < COUNT_OF(step.operands); i++) {
        step.operands[i] = instruction->operands[i < arity ? i : arity - 1];
    }
    step.operand_dtype = program->code[instruction->operands[arity - 1]].dtype;
    step.function = choose_function(functions, &step);
    // The store narrows the last result, and dtype_convert() narrows its own.
    bool is_narrowed = index == program->length - 1 || scalar_is_test(step.op) ||
                       step.op == SCALAR_QUANTIZE || (step.op == SCALAR_CAST && !step.function);
    step.narrows = !is_narrowed && step.dtype != dtype_widened(step.dtype);
    return step;
}

static bool is_computed(const MapStep *step) {
    return step->op != SCALAR_LOAD && step->op != SCALAR_CONSTANT;
}

// Loads and constants keep a register each, since later strips use them again. Other results share
// registers. Returns how many there are.
static int assign_registers(MapStep *steps, int count) {
    int last_use[PROGRAM_MAX_LENGTH] = {0};
    for (int i = 0; i < count; i++) {
        for (int j = 0; is_computed(&steps[i]) && j < COUNT_OF(steps[i].operands); j++) {
            last_use[steps[i].operands[j]] = i;
        }
    }
    int busy_until[PROGRAM_MAX_LENGTH] = {0};
    int register_count = 0;
    for (int i = 0; i < count; i++) {
        int target = is_computed(&steps[i]) ? 0 : register_count;
        while (target < register_count && busy_until[target] >= i) {
            target++;
        }
        register_count += target == register_count;
        busy_until[target] = is_computed(&steps[i]) ? last_use[i] : count;
        steps[i].target = (uint8_t)target;
    }
    return register_count;
}

void map_prepare(const Program *program, const Array *inputs, int input_count, const Array *output,
                 const MapFunctions *functions, MapPlan *plan) {
    Array arrays[1 + PROGRAM_MAX_INPUTS];
    arrays[0] = *output;
    for (int i = 0; i < input_count; i++) {
        arrays[1 + i] = array_broadcast(&inputs[i], output);
    }
    array_coalesce(arrays, 1 + input_count);
    cut_strips(&arrays[0], plan);
    plan->output = plan_access(plan, &arrays[0]);
    for (int i = 0; i < input_count; i++) {
        plan->inputs[i] = plan_access(plan, &arrays[1 + i]);
    }

    plan->functions = functions ? functions : &NO_FUNCTIONS;
    plan->step_count = program->length;
    int64_t widest = 0;
    for (int i = 0; i < program->length; i++) {
        plan->steps[i] = plan_step(program, i, plan->functions);
        widest = max_i64(widest, (int64_t)dtype_size(dtype_widened(plan->steps[i].dtype)));
    }
    // One more register stages narrow elements.
    size_t register_count = (size_t)assign_registers(plan->steps, plan->step_count) + 1;
    plan->register_size = (size_t)round_up(plan->rows * plan->row_count * widest, CACHE_LINE);
    plan->scratch_size = register_count * plan->register_size;
}
