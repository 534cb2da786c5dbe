// Sums up a model for tallow_report_summary(), and for a session.
#pragma once

#include "session/api.h"

// These run under an arena guard. Their results point into the model and into `arena`.
tallow_about describe_file(Arena *arena, const OnnxModel *model);
tallow_summary summarize_model(Arena *arena, const OnnxModel *model, const Lowered *lowered);

// Describes values, with copies of all text in its arena. Many values share a size's expression.
typedef struct Describer {
    Arena *arena;
    Table expressions; // by Sym
} Describer;

// The value may be poison.
tallow_value_info describe_value(Describer *describer, const char *name, Value value);

typedef LIST(tallow_value_info) ValueInfos;

// The inputs that a run must be given, and the outputs, as far as they were inferred.
ValueInfos describe_inputs(Arena *arena, const OnnxGraph *graph, const Lowered *lowered);
ValueInfos describe_outputs(Arena *arena, const OnnxGraph *graph, const Lowered *lowered);
