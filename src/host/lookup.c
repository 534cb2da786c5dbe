#include "host/lookup.h"

#include <inttypes.h>

#include "tensor/element.h"

struct Lookup {
    Table places;
    int64_t count;
    bool must_find;
};

// Bytes that are equal exactly if the elements are. Those of a number are stored in `number`.
static String key_at(const Array *array, int64_t offset, uint64_t *number) {
    if (array->dtype == TALLOW_STRING) {
        return *string_at(array, offset);
    }
    *number = dtype_is_float(array->dtype)
                  ? order_of_f64(dtype_get_double(array->dtype, array->data, offset))
                  : (uint64_t)dtype_get_int(array->dtype, array->data, offset);
    return (String){(const char *)number, sizeof *number};
}

const Lookup *lookup_create(Arena *arena, const Array *keys, bool must_find) {
    Lookup *lookup = NEW(arena, Lookup);
    lookup->count = keys->sizes[0];
    lookup->must_find = must_find;
    int64_t *places = NEW_ARRAY(arena, int64_t, lookup->count);
    for (int64_t i = 0; i < lookup->count; i++) {
        uint64_t number = 0;
        String key = key_at(keys, i * keys->strides[0], &number);
        places[i] = i;
        *table_place(arena, &lookup->places, key.bytes, key.size) = &places[i];
    }
    return lookup;
}

static bool fail_to_find(const Array *x, int64_t index, Error *error) {
    if (x->dtype == TALLOW_STRING) {
        return FAIL(error, TALLOW_ERROR_INPUT, "unknown category \"%s\"",
                    string_at(x, index)->bytes);
    }
    return FAIL(error, TALLOW_ERROR_INPUT, "unknown category %" PRId64,
                dtype_get_int(x->dtype, x->data, index));
}

static bool find_all(const Call *call, const Lookup *lookup, Error *error) {
    const Array *x = &call->inputs[0];
    if (!call_allocate(call, 0, x->sizes, error)) {
        return false;
    }
    int64_t *places = call->outputs[0].data;
    int64_t count = array_count(x);
    for (int64_t i = 0; i < count; i++) {
        uint64_t number = 0;
        String key = key_at(x, i, &number);
        const int64_t *place = table_find(&lookup->places, key.bytes, key.size);
        if (!place && lookup->must_find) {
            return fail_to_find(x, i, error);
        }
        places[i] = place ? *place : lookup->count;
    }
    return true;
}

bool host_look_up(const Call *call, Error *error) {
    return find_all(call, call->node->attributes.host.data, error);
}

bool host_find_keys(const Call *call, Error *error) {
    return find_all(call, lookup_create(call->heap, &call->inputs[1], false), error);
}
