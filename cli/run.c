// tallow run
#include <stdlib.h>

#include "command.h"
#include "listing.h"
#include "model.h"
#include "output_files.h"
#include "output_report.h"
#include "progress.h"
#include "terminal.h"

typedef enum Outcome {
    OUTCOME_DONE,
    OUTCOME_FAILED,    // because of this run's inputs
    OUTCOME_UNWRITTEN, // as the later ones would be too
} Outcome;

static Outcome deliver(Outputs *outputs, const Arguments *arguments, const char *name) {
    bool saved = true;
    if (arguments->output_folder) {
        char *folder = name ? path_join(arguments->output_folder, name)
                            : text_format("%s", arguments->output_folder);
        saved = outputs_save(outputs, folder);
        free(folder);
    }
    bool printed = (arguments->json ? outputs_print_json : outputs_print)(outputs, name);
    if (!saved || fflush(stdout) != 0) {
        return OUTCOME_UNWRITTEN;
    }
    return printed ? OUTCOME_DONE : OUTCOME_FAILED;
}

static Outcome run_once(tallow_session *session, const Arguments *arguments, const Batch *batch,
                        size_t index) {
    Inputs inputs = {0};
    Outputs outputs = {0};
    Outcome outcome = OUTCOME_FAILED;
    progress_show("running", index, batch->leader ? batch->run_count : 0);
    if (inputs_read(batch, index, &arguments->picture, &inputs) &&
        outputs_compute(session, &inputs, arguments, &outputs)) {
        outputs_keep_only(&outputs, arguments->only);
        outcome = deliver(&outputs, arguments, inputs.name);
    }
    outputs_release(&outputs);
    inputs_release(&inputs);
    return outcome;
}

static bool run_batch(tallow_session *session, const Arguments *arguments, const Batch *batch) {
    size_t failures = 0;
    for (size_t i = 0; i < batch->run_count; i++) {
        Outcome outcome = run_once(session, arguments, batch, i);
        if (outcome == OUTCOME_UNWRITTEN) {
            return false;
        }
        failures += outcome == OUTCOME_FAILED;
    }
    if (failures > 0 && batch->leader) {
        print_error("%zu of %zu runs failed", failures, batch->run_count);
    }
    return failures == 0;
}

static bool check_output_names(const tallow_session *session, Words names) {
    Values outputs = declared_outputs(tallow_session_about(session));
    Places places = values_places(outputs);
    bool known = true;
    for (size_t i = 0; known && i < names.count; i++) {
        known = places_find(&places, names.items[i]) >= 0 || values_refuse(outputs, names.items[i]);
    }
    places_release(&places);
    return known;
}

static ExitStatus run(const Arguments *arguments) {
    tallow_session *session = NULL;
    Batch batch = {0};
    bool done = model_open(arguments, arguments->session_options, &session) &&
                check_output_names(session, arguments->only) &&
                batch_plan(session, arguments, &batch) && run_batch(session, arguments, &batch);
    batch_release(&batch);
    tallow_session_release(session);
    return status_of(done);
}

const Command RUN_COMMAND = {
    .name = "run",
    .summary = "run a model on arrays or pictures, or on a folder of them",
    .description =
        "Runs the model and prints a summary of each output. A FILE is .npy, ONNX's .pb, PNG or "
        "JPEG, or lines of text for strings. Files without a NAME go to the model's inputs in "
        "order. Each element of a picture is (sample - mean) * scale.\n"
        "A folder gives one run for each file in it, and several folders are paired by their "
        "files' names. If its files are named after the model's inputs, or input_0.pb and so on, "
        "they are instead the inputs of one run. A file that fails does not stop the others.",
    .examples = {"tallow run model.onnx features.npy --output results",
                 "tallow run bert.onnx input_ids=ids.npy attention_mask=mask.npy",
                 "tallow run detector.onnx photo.jpg --size 640x480 --mean 127.5 --scale 1/128",
                 "tallow run detector.onnx photos --size 640 --only scores --json"},
    .option_groups =
        OPTIONS_OUTPUT | OPTIONS_JSON | OPTIONS_PICTURE | OPTIONS_SESSION | OPTIONS_LIMITS,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = run,
};
