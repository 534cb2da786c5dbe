#include "feeds.h"

#include <string.h>

#include "target.h"
#include "tensor/array.h"

enum { MOST_BYTES = 1 << 16, OPEN_SIZE = 2, LARGEST_ELEMENT = 3 };

static tallow_tensor *find(const Feeds *feeds, const char *name) {
    for (size_t i = 0; i < feeds->count; i++) {
        if (strcmp(feeds->items[i].name, name) == 0) {
            return feeds->items[i].tensor;
        }
    }
    return NULL;
}

static void add(Feeds *feeds, const char *name, tallow_tensor *tensor) {
    if (tensor && feeds->count < MOST_FEEDS && !find(feeds, name)) {
        feeds->items[feeds->count++] = (tallow_feed){name, tensor};
    } else {
        tallow_tensor_release(tensor);
    }
}

void feeds_add_stored(Feeds *feeds, const void *bytes, size_t size) {
    const char *name = NULL;
    tallow_tensor *tensor = NULL;
    succeeds(tallow_tensor_from_proto(bytes, size, &name, &tensor));
    add(feeds, name, tensor);
}

static tallow_tensor *make_strings(int rank, const int64_t *shape, int64_t count) {
    static tallow_string strings[MOST_BYTES / sizeof(void *)];
    for (int64_t i = 0; i < count; i++) {
        strings[i] = (tallow_string){"a b", (size_t)i % sizeof "a b"};
    }
    tallow_tensor *tensor = NULL;
    succeeds(tallow_tensor_create_strings(rank, shape, strings, &tensor));
    return tensor;
}

// Repeats the elements of `like`, which may be NULL. NULL if it would be large.
static tallow_tensor *make_tensor(DType dtype, int rank, const int64_t *shape,
                                  tallow_tensor *like) {
    size_t size = 0;
    if (!array_byte_size(dtype, rank, shape, &size) || size > MOST_BYTES) {
        return NULL;
    }
    int64_t count = (int64_t)(size / dtype_size(dtype));
    if (dtype == TALLOW_STRING) {
        return make_strings(rank, shape, count);
    }
    tallow_tensor *tensor = NULL;
    void *data = NULL;
    const void *old = NULL;
    expect(succeeds(tallow_tensor_create(dtype, rank, shape, &tensor)) &&
               succeeds(tallow_tensor_write(tensor, &data)),
           "a small tensor");
    int64_t known =
        like && tallow_tensor_dtype(like) == dtype ? tallow_tensor_element_count(like) : 0;
    bool repeats = known > 0 && succeeds(tallow_tensor_read(like, &old));
    for (int64_t i = 0; i < count; i++) {
        dtype_set_int(dtype, data, i,
                      repeats ? dtype_get_int(dtype, old, i % known) : (i + 1) % LARGEST_ELEMENT);
    }
    return tensor;
}

static tallow_tensor *make_plain(const tallow_value_info *input, tallow_tensor *like, int growth) {
    if (like && growth == 0) {
        return tallow_tensor_retain(like);
    }
    int64_t shape[MAX_RANK];
    int rank = input->rank >= 0 ? input->rank : OPEN_SIZE;
    if (like && input->rank < 0) {
        rank = (int)min_i64(tallow_tensor_rank(like) + (growth > 1), MAX_RANK);
    }
    for (int axis = 0; axis < rank; axis++) {
        bool is_known = like && axis < tallow_tensor_rank(like);
        int64_t open = (is_known ? tallow_tensor_shape(like)[axis] : OPEN_SIZE) + growth;
        bool is_fixed = input->rank >= 0 && input->shape[axis].value >= 0;
        shape[axis] = is_fixed ? input->shape[axis].value : open;
    }
    if (like && rank == tallow_tensor_rank(like) &&
        (rank == 0 || memcmp(shape, tallow_tensor_shape(like), rank * sizeof *shape) == 0)) {
        return tallow_tensor_retain(like);
    }
    return make_tensor(input->dtype ? input->dtype : TALLOW_FLOAT32, rank, shape, like);
}

static tallow_tensor *make_map(const tallow_value_info *input) {
    const int64_t size = OPEN_SIZE;
    tallow_tensor *keys = make_tensor(input->key, 1, &size, NULL);
    tallow_tensor *values =
        make_tensor(input->dtype ? input->dtype : TALLOW_FLOAT32, 1, &size, NULL);
    tallow_tensor *map = NULL;
    succeeds(tallow_map_create(keys, values, &map));
    tallow_tensor_release(keys);
    tallow_tensor_release(values);
    return map;
}

void feeds_add_input(Feeds *feeds, const Feeds *stored, const tallow_value_info *input,
                     int growth) {
    tallow_tensor *like = find(stored, input->name);
    if (input->optional && (growth > 0) == (like != NULL)) {
        return;
    }
    tallow_tensor *value = input->key ? make_map(input) : make_plain(input, like, growth);
    if (value && input->kind == TALLOW_KIND_SEQUENCE) {
        tallow_tensor *items[] = {value, value};
        succeeds(tallow_sequence_create(items, growth > 1 ? 0 : COUNT_OF(items), &value));
        tallow_tensor_release(items[0]);
    }
    add(feeds, input->name, value);
}

void feeds_release(Feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++) {
        tallow_tensor_release(feeds->items[i].tensor);
    }
}
