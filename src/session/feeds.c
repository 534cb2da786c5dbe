// Matches a run's inputs with the model's.
#include <inttypes.h>

#include "onnx/declared.h"
#include "session/objects.h"
#include "session/state.h"

static void append_expected_names(const tallow_session *session, Error *error) {
    error_append(error, "; the model takes%s", session->inputs.count ? "" : " no inputs");
    for (int i = 0; i < session->inputs.count; i++) {
        error_append(error, "%s \"%s\"", i ? "," : "", session->inputs.items[i].name);
    }
}

static bool check_kind(const OnnxValueInfo *input, Nesting nesting, tallow_kind kind,
                       Error *error) {
    return kind == nesting_kind(nesting) || (kind == TALLOW_KIND_ABSENT && nesting.optional) ||
           FAIL(error, TALLOW_ERROR_INPUT, "input \"%s\" is %s; expected %s", input->name,
                kind_text(kind), kind_text(nesting_kind(nesting)));
}

// The object's kind has been checked.
static bool check_object(const OnnxValueInfo *input, const Object *object, Error *error) {
    if (object->kind == TALLOW_KIND_TENSOR) {
        return check_input_array(input, &object->array, error);
    }
    if (object->kind == TALLOW_KIND_MAP) {
        return check_input_type(input, input->nesting.key, &object->items[MAP_KEYS]->array,
                                error) &&
               check_input_type(input, input->dtype, &object->items[MAP_VALUES]->array, error);
    }
    for (int64_t i = 0; i < object->count; i++) {
        const Object *item = object->items[i];
        if (!check_kind(input, (Nesting){.key = input->nesting.key}, item->kind, error) ||
            !check_object(input, item, error)) {
            error_prepend(error, "item %" PRId64 " of ", i);
            return false;
        }
    }
    return true;
}

// Without a tensor, the object is absent.
static bool take_object(const OnnxValueInfo *input, tallow_tensor *tensor, Fed *fed, Error *error) {
    *fed = (Fed){.given = true, .host = {.dtype = OBJECT_DTYPE, .data = (void *)&fed->object}};
    return !tensor || (tensor_as_object(tensor, &fed->box, &fed->object, error) &&
                       (!fed->object || check_object(input, fed->object, error)));
}

static bool take_feed(const tallow_session *session, Workspace *workspace, const tallow_feed *feed,
                      Error *error) {
    if (!api_require(feed->name, "a feed's name") ||
        !api_require(feed->tensor, "a feed's tensor")) {
        return false;
    }
    const OnnxValueInfo *input = table_find_name(&session->inputs_by_name, feed->name);
    if (!input) {
        error_set(error, TALLOW_ERROR_INPUT, "there is no input named \"%s\"", feed->name);
        append_expected_names(session, error);
        return false;
    }
    Fed *fed = &workspace->fed[input - session->model.graph.inputs.items];
    const Array *array = &feed->tensor->shape;
    if (fed->given) {
        return FAIL(error, TALLOW_ERROR_INPUT, "input \"%s\" is given twice", feed->name);
    }
    workspace->fed_count++;
    if (!check_kind(input, input->nesting, feed->tensor->kind, error)) {
        return false;
    }
    if (!nesting_is_plain(input->nesting)) {
        return take_object(input, feed->tensor, fed, error);
    }
    if (!check_input_array(input, array, error)) {
        return false;
    }
    Gpu *gpu = session->open.cuda.gpu;
    *fed = (Fed){
        .given = true, .host = *array, .device = gpu ? tensor_fresh_on(feed->tensor, gpu) : NULL};
    return (fed->device && !may_define_sizes(array)) ||
           tensor_on_host(feed->tensor, &fed->host, error);
}

bool session_take_feeds(const tallow_session *session, Workspace *workspace,
                        const RunRequest *request, Error *error) {
    const OnnxGraph *graph = &session->model.graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        workspace->fed[i].given = false;
        workspace->fed[i].device = NULL;
    }
    workspace->fed_count = 0;
    workspace->pairing = request->state ? request->state->pairing : NULL;
    if (request->feed_count > 0 && !api_require(request->feeds, "feeds")) {
        return false;
    }
    for (size_t i = 0; i < request->feed_count; i++) {
        if (!take_feed(session, workspace, &request->feeds[i], error)) {
            return false;
        }
    }
    if (request->state && !state_feed(request->state, workspace, error)) {
        return false;
    }
    for (int i = 0; i < graph->inputs.count; i++) {
        const OnnxValueInfo *input = &graph->inputs.items[i];
        if (workspace->fed[i].given || input->has_initializer) {
            continue;
        }
        if (input->nesting.optional) {
            workspace->fed_count += take_object(input, NULL, &workspace->fed[i], error);
        } else {
            error_set(error, TALLOW_ERROR_INPUT, "input \"%s\" is missing", input->name);
            append_expected_names(session, error);
            return false;
        }
    }
    return true;
}
