// Opening the model that the command line names, and reporting what is wrong with it.
#pragma once

#include "arguments.h"
#include "json.h"
#include "places.h"

bool model_open(const Arguments *arguments, const tallow_options *options,
                tallow_session **session);

// Infers shapes, given some inputs'. Release `*report` even on failure.
bool model_infer(const Arguments *arguments, const NamedShape *shapes, size_t count,
                 tallow_report **report);

// Fails unless each shape has the name of one of the model's inputs.
bool shapes_name_inputs(const tallow_about *about, const NamedShape *shapes, size_t count);

// The input's sizes, with an open first axis as 1. False if that leaves any open.
bool shape_with_one_batch(const tallow_value_info *input, NamedShape *shape);

// The inputs or the outputs of a model.
typedef struct Values {
    const tallow_value_info *items;
    size_t count;
    const char *role; // "input" or "output"
} Values;

// The inputs as the file declares them, with the weights that may be overridden.
static inline Values declared_inputs(const tallow_about *about) {
    return (Values){about->inputs, about->input_count, "input"};
}

static inline Values declared_outputs(const tallow_about *about) {
    return (Values){about->outputs, about->output_count, "output"};
}

// The place of each by its name. Release the result.
Places values_places(Values values);

// Says that none has this name, and which may have been meant, or else lists them. Returns false.
bool values_refuse(Values values, const char *name);

// Prints "`problem`; the model's inputs are:" and a line for each. Returns false.
bool values_fail(Values values, const char *problem);

// Whether no diagnostic is an error.
bool report_is_sound(const tallow_report *report);

// Prints "error: " or "warning: ", the node and the message. `others` is how many more nodes have
// the same fault.
void diagnostic_print(FILE *stream, const tallow_diagnostic *diagnostic, size_t others);

// Writes the member "diagnostics".
void diagnostics_write(Json *json, const tallow_report *report);
