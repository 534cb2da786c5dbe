// tallow explain
#include "command.h"
#include "dot.h"
#include "model.h"
#include "profile.h"
#include "progress.h"
#include "terminal.h"

// For example "1024 up, 4 down".
static char *describe_transfers(const tallow_step_info *step) {
    char *text = NULL;
    if (step->uploaded > 0) {
        text_append(&text, "%zu up", step->uploaded);
    }
    if (step->downloaded > 0) {
        text_append(&text, "%s%zu down", text ? ", " : "", step->downloaded);
    }
    return text ? text : text_format("-");
}

static void print_steps(const tallow_profile *profile) {
    Table table = {.alignment = "llllll"};
    table_add_headings(&table, "kernel|result|device|why|bytes copied|nodes");
    for (size_t i = 0; i < tallow_profile_step_count(profile); i++) {
        const tallow_step_info *step = tallow_profile_step(profile, i);
        table_add(&table, "%s", step->kernel);
        table_add(&table, "%s", step->shape);
        table_add(&table, "%s", step->device);
        table_add(&table, "%s", step->reason);
        table_take(&table, describe_transfers(step));
        table_take(&table, profile_list_nodes(step, SIZE_MAX));
    }
    table_print(&table);
}

static void print_summary(const tallow_session *session, const tallow_profile *profile) {
    size_t uploaded = 0;
    size_t downloaded = 0;
    for (size_t i = 0; i < tallow_profile_step_count(profile); i++) {
        uploaded += tallow_profile_step(profile, i)->uploaded;
        downloaded += tallow_profile_step(profile, i)->downloaded;
    }
    Table table = {.alignment = "ll"};
    table_add(&table, "device");
    table_add(&table, "%s: %s", tallow_session_device(session),
              tallow_session_device_reason(session));
    table_add(&table, "transfers");
    table_add(&table, "%zu bytes up, %zu down", uploaded, downloaded);
    table_add(&table, "constants");
    table_add(&table, "%zu bytes", tallow_profile_constant_bytes(profile));
    table_add(&table, "working memory");
    table_add(&table, "%zu bytes", tallow_profile_working_bytes(profile));
    table_print(&table);
}

static void print_json(const tallow_session *session, const Inputs *inputs,
                       const tallow_profile *profile) {
    Json json = {.stream = stdout};
    json_open(&json, NULL, '{');
    profile_write_setting(&json, session, inputs);
    json_integer(&json, "constant_bytes", (int64_t)tallow_profile_constant_bytes(profile));
    json_integer(&json, "working_bytes", (int64_t)tallow_profile_working_bytes(profile));
    profile_write_steps(&json, profile, -1);
    json_end(&json);
}

// The text shows no times, so one run will do for it.
static bool measure(tallow_session *session, const Arguments *arguments, const Inputs *inputs,
                    Profile *profile) {
    if (arguments->json || arguments->dot) {
        return profile_typical_run(session, inputs, arguments, profile);
    }
    progress_show("running", 0, 0);
    start_timeout(arguments);
    return succeeded(
        tallow_session_profile(session, inputs->feeds, inputs->count, &profile->steps));
}

static ExitStatus explain(const Arguments *arguments) {
    tallow_session *session = NULL;
    Profile profile = {0};
    Inputs inputs = {0};
    bool done = model_open(arguments, arguments->session_options, &session) &&
                inputs_gather(session, arguments, &inputs) &&
                measure(session, arguments, &inputs, &profile);
    if (done && arguments->json) {
        print_json(session, &inputs, profile.steps);
    } else if (done && arguments->dot) {
        dot_print(session, &inputs, profile.steps);
    } else if (done) {
        print_steps(profile.steps);
        putchar('\n');
        print_summary(session, profile.steps);
    }
    tallow_profile_release(profile.steps);
    inputs_release(&inputs);
    tallow_session_release(session);
    return status_of(done);
}

const Command EXPLAIN_COMMAND = {
    .name = "explain",
    .summary = "show or draw the optimized plan: kernels, devices and memory",
    .description =
        "Runs the model and prints each step that it took: the kernel, the device and why, the "
        "bytes copied to and from a GPU, and the model's nodes. The planned memory "
        "follows. " MADE_UP_INPUTS "\n"
        "With --dot, each kernel is a box with the nodes fused in it, its result and its time. "
        "The slower it is, the stronger its colour.",
    .examples = {"tallow explain model.onnx",
                 "tallow explain detector.onnx photo.jpg --dot | dot -Tsvg > plan.svg"},
    .option_groups = OPTIONS_SHAPE | OPTIONS_DOT | OPTIONS_JSON | OPTIONS_PICTURE |
                     OPTIONS_SESSION | OPTIONS_LIMITS,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = explain,
};
