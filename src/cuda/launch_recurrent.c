// Launches recurrent layers.
#include <string.h>

#include "cuda/launch.h"

// Neighbouring threads read neighbouring columns of the weights.
static bool accepts_recurrent(const Node *node, int index, const Operand *operand) {
    (void)node;
    (void)operand;
    return index != RECURRENT_WEIGHTS;
}

// The activations are too long to be arguments.
static void prepare_recurrent(CudaDevice *cuda, Arena *arena, Step *step) {
    enum { COUNT = MAX_DIRECTIONS * MAX_CELL_ACTIVATIONS };
    const Recurrent *recurrent = &step->node->attributes.recurrent;
    CellProgram *programs = NEW_ARRAY(arena, CellProgram, COUNT);
    for (int i = 0; i < COUNT; i++) {
        const Program *program =
            recurrent->activations[i / MAX_CELL_ACTIVATIONS][i % MAX_CELL_ACTIVATIONS];
        if (program) {
            programs[i].length = program->length;
            memcpy(programs[i].code, program->code, (size_t)program->length * sizeof(Instruction));
        }
    }
    step->data =
        cuda_upload_blob(cuda, blob_intern(step->blobs, programs, COUNT * sizeof *programs));
}

static int64_t vector_bytes(const Array *h) {
    return RECURRENT_VECTORS * round_up(h->sizes[2], QUAD) * (int64_t)dtype_size(h->dtype);
}

static void bind_recurrent(Launch *launch) {
    const Array *h = &launch->call.outputs[1];
    bool fits = vector_bytes(h) <= launch_limits(launch)->shared_bytes;
    launch->scratch_size = fits ? 0 : (size_t)(array_span(h, 0, 2) * vector_bytes(h));
}

static ScalarOp single_op(const Program *program) {
    return program && program->length == 2 && program->code[0].op == SCALAR_LOAD
               ? (ScalarOp)program->code[1].op
               : SCALAR_LOAD;
}

static bool run_recurrent(const Launch *launch, Error *error) {
    const Call *call = &launch->call;
    const Array *h = &call->outputs[1];
    RecurrentArguments arguments = {.settings = call->node->attributes.recurrent,
                                    .programs = launch->step->data,
                                    .vectors = launch->scratch_size ? launch->scratch : NULL,
                                    .site = launch_fault_site(launch)};
    memcpy(arguments.inputs, call->inputs, sizeof arguments.inputs);
    memcpy(arguments.outputs, call->outputs, (size_t)call->node->output_count * sizeof(Array));
    for (int i = 0; i < COUNT_OF(arguments.single_ops); i++) {
        arguments.single_ops[i] = single_op(
            arguments.settings.activations[i / MAX_CELL_ACTIVATIONS][i % MAX_CELL_ACTIVATIONS]);
    }
    Grid grid = {.blocks = array_span(h, 0, 2), .threads = RECURRENT_THREADS};
    if (!arguments.vectors) {
        const Array *x = &call->inputs[RECURRENT_X];
        int64_t row_bytes = max_i64(x->sizes[3], 1) * (int64_t)dtype_size(h->dtype);
        int64_t room = (launch_limits(launch)->shared_bytes - vector_bytes(h)) / row_bytes;
        arguments.kept_rows = x->sizes[0] > 1 ? (int)(min_i64(room, h->sizes[2]) / QUAD * QUAD) : 0;
        grid.shared_bytes = (size_t)(vector_bytes(h) + arguments.kept_rows * row_bytes);
    }
    return launch_kernel(launch, FUNCTION_RECURRENT, grid, &arguments, error);
}

const CudaKernel cuda_recurrent = {
    .module = MODULE_recurrent,
    .accepts = accepts_recurrent,
    .prepare = prepare_recurrent,
    .kernel = {"recurrent", 0, bind_recurrent, run_recurrent},
};
