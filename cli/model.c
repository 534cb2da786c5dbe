#include "model.h"

#include <stdlib.h>

#include "describe.h"
#include "progress.h"
#include "suggest.h"
#include "terminal.h"

enum { MOST_LISTED_VALUES = 20 };

bool model_open(const Arguments *arguments, const tallow_options *options,
                tallow_session **session) {
    progress_show("opening the model", 0, 0);
    start_timeout(arguments);
    return succeeded(tallow_session_open(tallow_from_path(arguments->model), options, session));
}

bool shapes_name_inputs(const tallow_about *about, const NamedShape *shapes, size_t count) {
    Places places = values_places(declared_inputs(about));
    bool known = true;
    for (size_t i = 0; known && i < count; i++) {
        known = places_find(&places, shapes[i].name) >= 0 ||
                values_refuse(declared_inputs(about), shapes[i].name);
    }
    places_release(&places);
    return known;
}

bool model_infer(const Arguments *arguments, const NamedShape *shapes, size_t count,
                 tallow_report **report) {
    tallow_input_shape *given = allocate(count, sizeof *given);
    for (size_t i = 0; i < count; i++) {
        given[i] = (tallow_input_shape){shapes[i].name, shapes[i].rank, shapes[i].sizes};
    }
    progress_show("examining the model", 0, 0);
    start_timeout(arguments);
    bool done = succeeded(tallow_infer_shapes(tallow_from_path(arguments->model),
                                              arguments->session_options, given, count, report));
    free(given);
    return done && shapes_name_inputs(&tallow_report_summary(*report)->about, shapes, count);
}

bool shape_with_one_batch(const tallow_value_info *input, NamedShape *shape) {
    *shape = (NamedShape){.name = input->name, .rank = input->rank};
    bool fixed = input->rank >= 0;
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t size = input->shape[axis].value;
        shape->sizes[axis] = axis == 0 && size < 0 ? 1 : size;
        fixed = fixed && shape->sizes[axis] >= 0;
    }
    return fixed;
}

// ---- Names ----

Places values_places(Values values) {
    Places places = {0};
    for (size_t i = 0; i < values.count; i++) {
        places_add(&places, values.items[i].name, i);
    }
    return places;
}

bool values_fail(Values values, const char *problem) {
    char *list = text_format("%s", values.count > 0 ? "" : " none");
    for (size_t i = 0; i < values.count && i < MOST_LISTED_VALUES; i++) {
        char *description = describe_value(&values.items[i]);
        text_append(&list, "\n\"%s\"  %s", values.items[i].name, description);
        free(description);
    }
    if (values.count > MOST_LISTED_VALUES) {
        text_append(&list, "\nand %zu more", values.count - MOST_LISTED_VALUES);
    }
    print_error("%s; the model's %ss are:%s", problem, values.role, list);
    free(list);
    return false;
}

bool values_refuse(Values values, const char *name) {
    Suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < values.count; i++) {
        suggestion_consider(&suggestion, values.items[i].name);
    }
    char *problem = text_format("there is no %s named \"%s\"", values.role, name);
    if (suggestion.best) {
        print_error("%s; did you mean \"%s\"?", problem, suggestion.best);
    } else {
        values_fail(values, problem);
    }
    free(problem);
    return false;
}

// ---- Diagnostics ----

static bool is_error(const tallow_diagnostic *diagnostic) {
    return diagnostic->severity == TALLOW_SEVERITY_ERROR;
}

bool report_is_sound(const tallow_report *report) {
    for (size_t i = 0; i < tallow_report_diagnostic_count(report); i++) {
        if (is_error(tallow_report_diagnostic(report, i))) {
            return false;
        }
    }
    return true;
}

void diagnostic_print(FILE *stream, const tallow_diagnostic *diagnostic, size_t others) {
    char *text = text_format(" ");
    if (diagnostic->node[0]) {
        text_append(&text, "%s \"%s\"", diagnostic->op, diagnostic->node);
        if (others > 0) {
            text_append(&text, " and %zu more", others);
        }
        text_append(&text, ": ");
    }
    text_append(&text, "%s", diagnostic->message);
    progress_hide();
    terminal_print_styled(stream, is_error(diagnostic) ? STYLE_ERROR : STYLE_WARNING,
                          is_error(diagnostic) ? "error:" : "warning:");
    terminal_print_message(stream, text);
    free(text);
}

void diagnostics_write(Json *json, const tallow_report *report) {
    json_open(json, "diagnostics", '[');
    for (size_t i = 0; i < tallow_report_diagnostic_count(report); i++) {
        const tallow_diagnostic *diagnostic = tallow_report_diagnostic(report, i);
        json_open(json, NULL, '{');
        json_text(json, "severity", is_error(diagnostic) ? "error" : "warning");
        json_truth(json, "unsupported", diagnostic->status == TALLOW_ERROR_UNSUPPORTED);
        json_text(json, "node", diagnostic->node);
        json_text(json, "op", diagnostic->op);
        json_text(json, "message", diagnostic->message);
        json_close(json, '}');
    }
    json_close(json, ']');
}
