#include "session/api.h"

static _Thread_local Error last_error;

const char *tallow_version(void) {
    return TALLOW_VERSION;
}

const char *tallow_last_error(void) {
    return last_error.message;
}

Error *api_error(void) {
    return &last_error;
}

tallow_status api_status(bool done) {
    return done ? TALLOW_OK : last_error.status;
}

bool api_guard(Budget *budget, bool (*body)(void *context, Error *error), void *context,
               Error *error) {
    Allowance allowance;
    allowance_enter(&allowance, budget);
    // The body may have met the stop where it could only make a diagnostic of it.
    bool done = allowance_check(&allowance, error) && arena_guard(body, context, error) &&
                (!allowance.stopped || allowance_fail(&allowance, error));
    allowance_leave(&allowance);
    return done;
}

static tallow_size describe_size(Arena *arena, Sym size) {
    int64_t value = 0;
    if (size && sym_is_constant(size, &value)) {
        return (tallow_size){value, NULL};
    }
    Text text = {.arena = arena};
    if (size) {
        sym_print(&text, size);
    }
    return (tallow_size){-1, size ? text_string(&text) : "?"};
}

void describe_nesting(tallow_value_info *info, Nesting nesting) {
    info->kind = nesting_kind(nesting);
    info->key = nesting.key;
    info->optional = nesting.optional;
}

tallow_value_info describe_value(Arena *arena, const char *name, Value value) {
    tallow_value_info info = {.name = text_format(arena, "%s", name), .rank = -1};
    if (!value || is_poison(value)) {
        return info;
    }
    const ObjectType *object = value->object;
    const Shape *shape = object ? &object->shape : &value->shape;
    tallow_size *sizes = NEW_ARRAY(arena, tallow_size, max_i64(shape->rank, 0));
    for (int axis = 0; axis < shape->rank; axis++) {
        sizes[axis] = describe_size(arena, shape->sizes[axis]);
    }
    info.dtype = object ? object->dtype : value->dtype;
    info.rank = shape->rank < 0 ? -1 : shape->rank;
    info.shape = sizes;
    describe_nesting(&info, object ? object->nesting : (Nesting){0});
    return info;
}
