// tallow run
#include "command.h"
#include "outputs.h"

static ExitStatus run(const Arguments *arguments) {
    tallow_session *session = NULL;
    Inputs inputs = {0};
    Outputs outputs = {0};
    tallow_source source = tallow_from_path(arguments->model);
    bool done = succeeded(tallow_session_open(source, arguments->session_options, &session)) &&
                inputs_read(session, arguments, &inputs) &&
                outputs_compute(session, &inputs, &outputs) && outputs_print(&outputs) &&
                (!arguments->output_folder || outputs_save(&outputs, arguments->output_folder));
    outputs_release(&outputs);
    inputs_release(&inputs);
    tallow_session_release(session);
    return status_of(done);
}

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "run a model on .npy files or pictures",
    .description =
        "Runs the model and prints a summary of each output. A FILE is .npy, PNG or JPEG.\n"
        "Files without a NAME go to the model's inputs in order.\n"
        "\n"
        "examples:\n"
        "  tallow run model.onnx input.npy --output results\n"
        "  tallow run bert.onnx input_ids=ids.npy attention_mask=mask.npy\n"
        "  tallow run detector.onnx photo.jpg --size 640x480 --mean 127.5 --scale 1/128\n",
    .option_groups = OPTIONS_OUTPUT | OPTIONS_PICTURE | OPTIONS_SESSION,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = run,
};
