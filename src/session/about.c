// Passes on what a model's file says of itself, and what is inferred of its inputs and outputs.
#include "session/summary.h"

static tallow_size describe_size(Describer *describer, Sym size) {
    int64_t value = 0;
    if (!size) {
        return (tallow_size){-1, "?"};
    }
    if (sym_is_constant(size, &value)) {
        return (tallow_size){value, NULL};
    }
    void **expression = table_place(describer->arena, &describer->expressions, &size, sizeof size);
    if (!*expression) {
        Text text = {.arena = describer->arena};
        sym_print(&text, size);
        *expression = (void *)text_string(&text);
    }
    return (tallow_size){-1, *expression};
}

static void describe_nesting(tallow_value_info *info, Nesting nesting) {
    info->kind = nesting_kind(nesting);
    info->key = nesting.key;
    info->optional = nesting.optional;
}

tallow_value_info describe_value(Describer *describer, const char *name, Value value) {
    Arena *arena = describer->arena;
    tallow_value_info info = {.name = text_format(arena, "%s", name), .rank = -1};
    if (!value || is_poison(value)) {
        return info;
    }
    const ObjectType *object = value->object;
    const Shape *shape = object ? &object->shape : &value->shape;
    tallow_size *sizes = NEW_ARRAY(arena, tallow_size, max_i64(shape->rank, 0));
    for (int axis = 0; axis < shape->rank; axis++) {
        sizes[axis] = describe_size(describer, shape->sizes[axis]);
    }
    info.dtype = object ? object->dtype : value->dtype;
    info.rank = shape->rank < 0 ? -1 : shape->rank;
    info.shape = sizes;
    describe_nesting(&info, object ? object->nesting : (Nesting){0});
    return info;
}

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

tallow_about describe_file(Arena *arena, const OnnxModel *model) {
    const OnnxGraph *graph = &model->graph;
    return (tallow_about){
        .producer = or_empty(model->producer),
        .domain = or_empty(model->domain),
        .description = or_empty(model->description),
        .graph_name = or_empty(graph->name),
        .graph_description = or_empty(graph->description),
        .version = model->version,
        .properties = model->properties.items,
        .property_count = (size_t)model->properties.count,
        .inputs = describe_each(arena, graph->inputs.items, graph->inputs.count),
        .input_count = (size_t)graph->inputs.count,
        .outputs = describe_each(arena, graph->outputs.items, graph->outputs.count),
        .output_count = (size_t)graph->outputs.count,
        .data_files = model->data_files.items,
        .data_file_count = (size_t)model->data_files.count,
    };
}

// A value that could not be inferred still has its declared type.
static tallow_value_info describe(Describer *describer, const OnnxValueInfo *declared,
                                  Value value) {
    tallow_value_info info = describe_value(describer, declared->name, value);
    if (info.dtype == TALLOW_UNDEFINED) {
        info.dtype = declared->dtype;
        describe_nesting(&info, declared->nesting);
    }
    return info;
}

ValueInfos describe_inputs(Arena *arena, const OnnxGraph *graph, const Lowered *lowered) {
    // The inputs are bound before anything else.
    Table values = {0};
    for (int i = 0; i < min_i64(graph->inputs.count, lowered->values.count); i++) {
        const NamedValue *named = &lowered->values.items[i];
        *table_place_name(arena, &values, named->name) = (void *)named->value;
    }
    Describer describer = {.arena = arena};
    ValueInfos inputs = {0};
    for (int i = 0; i < graph->inputs.count; i++) {
        const OnnxValueInfo *input = &graph->inputs.items[i];
        if (!input->has_initializer) {
            LIST_PUSH(arena, &inputs,
                      describe(&describer, input, table_find_name(&values, input->name)));
        }
    }
    return inputs;
}

ValueInfos describe_outputs(Arena *arena, const OnnxGraph *graph, const Lowered *lowered) {
    Describer describer = {.arena = arena};
    ValueInfos outputs = {0};
    for (int i = 0; i < graph->outputs.count; i++) {
        Value value = lowered->outputs.items[i].value;
        LIST_PUSH(arena, &outputs, describe(&describer, &graph->outputs.items[i], value));
    }
    return outputs;
}
