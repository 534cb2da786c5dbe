// Passes on what a model's file says of itself.
#include "session/session.h"

static tallow_value_info describe_declared(Arena *arena, const OnnxValueInfo *declared) {
    tallow_size *sizes = NEW_ARRAY(arena, tallow_size, max_i64(declared->rank, 0));
    for (int axis = 0; axis < declared->rank; axis++) {
        const OnnxDimension *dimension = &declared->dimensions[axis];
        sizes[axis] = (tallow_size){.value = dimension->value,
                                    .expression = dimension->value < 0 ? dimension->name : NULL};
    }
    tallow_value_info info = {
        .name = declared->name, .dtype = declared->dtype, .rank = declared->rank, .shape = sizes};
    describe_nesting(&info, declared->nesting);
    return info;
}

static tallow_value_info *describe_each(Arena *arena, const OnnxValueInfo *declared, int count) {
    tallow_value_info *infos = NEW_ARRAY(arena, tallow_value_info, count);
    for (int i = 0; i < count; i++) {
        infos[i] = describe_declared(arena, &declared[i]);
    }
    return infos;
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

void session_describe_file(tallow_session *session) {
    const OnnxModel *model = &session->model;
    const OnnxGraph *graph = &model->graph;
    session->about = (tallow_about){
        .producer = or_empty(model->producer),
        .domain = or_empty(model->domain),
        .description = or_empty(model->description),
        .graph_name = or_empty(graph->name),
        .graph_description = or_empty(graph->description),
        .version = model->version,
        .properties = model->properties.items,
        .property_count = (size_t)model->properties.count,
        .inputs = describe_each(&session->arena, graph->inputs.items, graph->inputs.count),
        .input_count = (size_t)graph->inputs.count,
        .outputs = describe_each(&session->arena, graph->outputs.items, graph->outputs.count),
        .output_count = (size_t)graph->outputs.count,
        .data_files = model->data_files.items,
        .data_file_count = (size_t)model->data_files.count,
    };
}

const tallow_about *tallow_session_about(const tallow_session *session) {
    return session ? &session->about : NULL;
}
