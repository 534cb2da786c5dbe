// Shape inference as a feature: the model is lowered, and only what was learned is kept.
#include "base/memory.h"
#include "session/summary.h"
#include "session/tensor.h"

struct tallow_report {
    Arena arena;
    LIST(tallow_value_info) values;
    LIST(tallow_diagnostic) diagnostics;
    tallow_summary summary;
};

typedef struct Inference {
    tallow_source source;
    CustomOperators custom;
    const tallow_input_shape *shapes;
    size_t shape_count;
    tallow_report *report;
    Arena arena;
    BlobStore blobs;
    OnnxModel model;
} Inference;

static void add_diagnostic(tallow_report *report, tallow_diagnostic diagnostic) {
    Arena *arena = &report->arena;
    diagnostic.node = text_format(arena, "%s", diagnostic.node);
    diagnostic.op = text_format(arena, "%s", diagnostic.op);
    diagnostic.message = text_format(arena, "%s", diagnostic.message);
    LIST_PUSH(arena, &report->diagnostics, diagnostic);
}

static bool infer(void *context, Error *error) {
    Inference *inference = context;
    Arena *arena = &inference->arena;
    tallow_report *report = inference->report;
    LIST(GivenInput) given = {0};
    for (size_t i = 0; i < inference->shape_count; i++) {
        const tallow_input_shape *shape = &inference->shapes[i];
        GivenInput input = {.name = shape->name};
        if (!api_require(shape->name, "an input's name") ||
            !array_from_caller(TALLOW_UINT8, shape->rank, shape->shape, &input.array, error)) {
            return false;
        }
        input.array.dtype = TALLOW_UNDEFINED;
        LIST_PUSH(arena, &given, input);
    }
    // The summary points into the model.
    if (!onnx_load(&report->arena, &inference->blobs, inference->source, &inference->model,
                   error)) {
        return false;
    }
    // Reported shapes must hold for all inputs, so nothing is assumed.
    IrSettings settings = opt_builder_settings(0);
    settings.assumes = false;
    settings.folds_constants = false;
    Ir *ir = ir_create(arena, &inference->blobs, settings);
    const Lowered *lowered = lower_model(
        ir, &inference->model,
        &(LowerRequest){given.items, given.count, .exact = true, .custom = inference->custom});
    Describer describer = {.arena = &report->arena};
    for (int i = 0; i < lowered->values.count; i++) {
        const NamedValue *named = &lowered->values.items[i];
        LIST_PUSH(&report->arena, &report->values,
                  describe_value(&describer, named->name, named->value));
    }
    for (int i = 0; i < lowered->diagnostics.count; i++) {
        add_diagnostic(report, lowered->diagnostics.items[i]);
    }
    report->summary = summarize_model(&report->arena, &inference->model, lowered);
    return true;
}

tallow_status tallow_infer_shapes(tallow_source source, const tallow_options *options,
                                  const tallow_input_shape *shapes, size_t shape_count,
                                  tallow_report **report) {
    if (!api_require(report, "report")) {
        return api_status(false);
    }
    *report = NULL;
    if (shape_count > 0 && !api_require(shapes, "shapes")) {
        return api_status(false);
    }
    tallow_report *made = memory_obtain(sizeof *made, api_error());
    if (!made) {
        return api_status(false);
    }
    *made = (tallow_report){0};
    Inference inference = {.source = source,
                           .custom = options_or_defaults(options).operators,
                           .shapes = shapes,
                           .shape_count = shape_count,
                           .report = made};
    Budget *budget = NULL;
    bool done = budget_create(options_or_defaults(options).memory_budget, &budget, api_error()) &&
                api_guard(budget, infer, &inference, api_error());
    budget_release(budget);
    done = onnx_files_are_unchanged(&inference.model, api_error()) && done;
    onnx_close_files(&inference.model);
    blob_store_release(&inference.blobs);
    arena_release(&inference.arena);
    if (!done) {
        tallow_report_release(made);
        return api_status(false);
    }
    *report = made;
    return TALLOW_OK;
}

void tallow_report_release(tallow_report *report) {
    if (report) {
        arena_release(&report->arena);
        memory_free(report);
    }
}

size_t tallow_report_value_count(const tallow_report *report) {
    return report ? (size_t)report->values.count : 0;
}

const tallow_value_info *tallow_report_value(const tallow_report *report, size_t index) {
    return index < tallow_report_value_count(report) ? &report->values.items[index] : NULL;
}

size_t tallow_report_diagnostic_count(const tallow_report *report) {
    return report ? (size_t)report->diagnostics.count : 0;
}

const tallow_diagnostic *tallow_report_diagnostic(const tallow_report *report, size_t index) {
    return index < tallow_report_diagnostic_count(report) ? &report->diagnostics.items[index]
                                                          : NULL;
}

const tallow_summary *tallow_report_summary(const tallow_report *report) {
    return report ? &report->summary : NULL;
}
