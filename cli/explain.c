// tallow explain
#include "command.h"
#include "profile.h"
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

static ExitStatus explain(const Arguments *arguments) {
    tallow_session *session = NULL;
    tallow_profile *profile = NULL;
    Inputs inputs = {0};
    tallow_source source = tallow_from_path(arguments->model);
    bool done = succeeded(tallow_session_open(source, arguments->session_options, &session)) &&
                inputs_read(session, arguments, &inputs) &&
                inputs_generate(session, arguments, &inputs) &&
                succeeded(tallow_session_profile(session, inputs.feeds, inputs.count, &profile));
    if (done) {
        print_steps(profile);
        putchar('\n');
        print_summary(session, profile);
    }
    tallow_profile_release(profile);
    inputs_release(&inputs);
    tallow_session_release(session);
    return status_of(done);
}

const Command EXPLAIN_COMMAND = {
    .name = "explain",
    .summary = "show the optimized plan: kernels, devices, transfers and memory",
    .description =
        "Runs the model once and prints each step that it took: the kernel, the device and why,\n"
        "the bytes copied to and from a GPU, and the model's nodes. The planned memory follows.\n"
        "Inputs are given as for `run`, and those left out are made up.\n"
        "\n"
        "examples:\n"
        "  tallow explain model.onnx\n"
        "  tallow explain detector.onnx --shape input=1x3x480x640 --device cuda\n",
    .option_groups = OPTIONS_SHAPE | OPTIONS_PICTURE | OPTIONS_SESSION,
    .operands = OPERANDS_MODEL_AND_INPUTS,
    .run = explain,
};
