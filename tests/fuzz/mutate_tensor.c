// Changes to weights and feeds. The data and the declaration of a tensor follow its type and shape.
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "mutate.h"

enum { MOST_ELEMENTS = 8192, MOST_AXES = MAX_RANK + 1 };

static const char *const WORDS[] = {"",    "a",    "A b",      "1",   "-2.5e3",
                                    "nan", "a,,b", "\xc3\xa9", "\xf0"};

// A tensor, decoded. Its elements repeat to fill whatever shape it is given.
typedef struct Draft {
    DType dtype;
    int rank;
    int64_t sizes[MOST_AXES];
    DType stored;
    int64_t count;
    void *elements;
} Draft;

// More than MOST_ELEMENTS, if it is negative or overflows.
static int64_t element_count(const Draft *draft) {
    int64_t count = 1;
    for (int axis = 0; axis < draft->rank; axis++) {
        uint64_t size = (uint64_t)draft->sizes[axis];
        count = size > MOST_ELEMENTS ? count * (MOST_ELEMENTS + 1) : count * (int64_t)size;
        count = min_i64(count, MOST_ELEMENTS + 1);
    }
    return count;
}

static Draft draft_of(Mutator *m, Part *tensor) {
    int64_t type = (int64_t)field_of(tensor, TENSOR_TYPE, WIRE_VARINT)->bits;
    Draft draft = {.dtype = dtype_is_known(type) ? (DType)type : TALLOW_FLOAT32};
    Parts sizes = fields_of(tensor, TENSOR_SIZES);
    for (; draft.rank < min_i64(sizes.count, MOST_AXES); draft.rank++) {
        draft.sizes[draft.rank] = (int64_t)sizes.items[draft.rank]->bits;
    }
    Part *raw = field_of(tensor, TENSOR_RAW, WIRE_BYTES);
    draft.stored = draft.dtype == TALLOW_STRING ? TALLOW_UINT8 : draft.dtype;
    draft.count = (int64_t)(raw->size / dtype_size(draft.stored));
    draft.elements = raw->bytes;
    if (draft.count == 0) {
        static const int8_t SMALL[] = {1, 0, 2, 1, 3, 0, 1};
        draft.stored = TALLOW_INT8;
        draft.count = COUNT_OF(SMALL);
        draft.elements = arena_copy(&m->arena, SMALL, sizeof SMALL);
    }
    return draft;
}

static void write_elements(Mutator *m, Part *tensor, const Draft *draft, int64_t count) {
    size_t width = dtype_size(draft->dtype);
    char *bytes = NEW_ARRAY(&m->arena, char, (size_t)count *width);
    for (int64_t i = 0; i < count; i++) {
        int64_t from = i % draft->count;
        if (draft->stored == draft->dtype) {
            memcpy(bytes + i * width, (char *)draft->elements + from * width, width);
        } else {
            dtype_set_double(draft->dtype, bytes, i,
                             dtype_get_double(draft->stored, draft->elements, from));
        }
    }
    int bits = dtype_bits(draft->dtype);
    size_t size = bits < CHAR_BIT ? (size_t)ceil_div(count * bits, CHAR_BIT) : count * width;
    set_bytes(add_field(tensor, TENSOR_RAW, WIRE_BYTES), bytes, size);
}

static void remove_input(Mutator *m, const char *name) {
    Parts inputs = fields_of(field_of(m->model, MODEL_GRAPH, WIRE_BYTES), GRAPH_INPUT);
    for (int i = 0; i < inputs.count; i++) {
        if (strcmp(text_of(inputs.items[i], VALUE_NAME), name) == 0) {
            remove_part(inputs.items[i]);
        }
    }
}

static void declare_input(Mutator *m, const char *name, const Draft *draft) {
    enum { FIXED, NAMED_BY_SIZE, MIXED, UNNAMED, NO_RANK };
    static const int STYLES[] = {FIXED, FIXED,   NAMED_BY_SIZE, NAMED_BY_SIZE,
                                 MIXED, UNNAMED, NO_RANK};
    int style = PICK(m, STYLES);
    remove_input(m, name);
    Part *input = add_field(field_of(m->model, MODEL_GRAPH, WIRE_BYTES), GRAPH_INPUT, WIRE_BYTES);
    add_text(input, VALUE_NAME, name);
    Part *type = add_field(add_field(input, VALUE_TYPE, WIRE_BYTES), TYPE_TENSOR, WIRE_BYTES);
    add_integer(type, TENSOR_TYPE_ELEMENT, draft->dtype);
    if (style == NO_RANK) {
        return;
    }
    Part *shape = add_field(type, TENSOR_TYPE_SHAPE, WIRE_BYTES);
    for (int axis = 0; axis < draft->rank; axis++) {
        Part *dimension = add_field(shape, SHAPE_DIMENSION, WIRE_BYTES);
        if (style == FIXED || (style == MIXED && one_in(m, 2))) {
            add_integer(dimension, DIMENSION_VALUE, draft->sizes[axis]);
        } else if (style != UNNAMED) {
            int suffix = style == MIXED ? choose(m, 2) : (uint8_t)draft->sizes[axis];
            add_text(dimension, DIMENSION_NAME, text_format(&m->arena, "n%d", suffix));
        }
    }
}

// A feed that is too large is only declared, so that the model is still compiled. Any other such
// tensor is made empty, and keeps its large sizes.
static void write_draft(Mutator *m, Part *tensor, Draft *draft) {
    const char *name = text_of(tensor, TENSOR_NAME);
    bool is_feed = tensor->number == MODEL_FEED;
    if (element_count(draft) > MOST_ELEMENTS && (!is_feed || one_in(m, 2))) {
        draft->sizes[choose(m, draft->rank)] = 0;
    }
    if (is_feed) {
        declare_input(m, name, draft);
    }
    int64_t count = element_count(draft);
    if (count > MOST_ELEMENTS) {
        return;
    }
    tensor->parts = (Parts){0};
    add_text(tensor, TENSOR_NAME, name);
    add_integer(tensor, TENSOR_TYPE, draft->dtype);
    for (int axis = 0; axis < draft->rank; axis++) {
        add_integer(tensor, TENSOR_SIZES, draft->sizes[axis]);
    }
    if (draft->dtype != TALLOW_STRING) {
        write_elements(m, tensor, draft, count);
    }
    for (int64_t i = 0; draft->dtype == TALLOW_STRING && i < count; i++) {
        add_text(tensor, TENSOR_STRINGS, PICK(m, WORDS));
    }
}

static Part *add_tensor(Mutator *m, bool is_feed, const char *name) {
    Part *graph = field_of(m->model, MODEL_GRAPH, WIRE_BYTES);
    Part *tensor = is_feed ? add_field(m->model, MODEL_FEED, WIRE_BYTES)
                           : add_field(graph, GRAPH_INITIALIZER, WIRE_BYTES);
    add_text(tensor, TENSOR_NAME, name);
    return tensor;
}

// Its sizes are the last ones of another tensor, since those tend to suit the model.
const char *add_operand(Mutator *m, DType dtype) {
    Part *other = any_of(m, parts_of_kind(m->model, KIND_TENSOR));
    const char *name = new_name(m);
    Part *tensor = add_tensor(m, one_in(m, 3), name);
    Draft like = draft_of(m, other ? other : tensor);
    Draft draft = draft_of(m, tensor);
    draft.dtype = dtype;
    draft.rank = one_in(m, 2) ? choose(m, 2) : like.rank;
    for (int axis = 0; axis < draft.rank; axis++) {
        bool is_free = like.rank < draft.rank || one_in(m, 4);
        draft.sizes[axis] = is_free ? 1 + choose(m, 2) : like.sizes[like.rank - draft.rank + axis];
    }
    write_draft(m, tensor, &draft);
    if (one_in(m, 2)) {
        change_elements(m, tensor);
    }
    return name;
}

void change_elements(Mutator *m, Part *tensor) {
    Draft draft = draft_of(m, tensor);
    if (one_in(m, 4)) {
        draft.count = 1;
    }
    int64_t index = choose(m, (int)draft.count);
    if (dtype_is_float(draft.stored)) {
        double old = dtype_get_double(draft.stored, draft.elements, index);
        dtype_set_double(draft.stored, draft.elements, index, new_real(m, old));
    } else {
        int64_t old = dtype_get_int(draft.stored, draft.elements, index);
        dtype_set_int(draft.stored, draft.elements, index, new_integer(m, old));
    }
    write_draft(m, tensor, &draft);
}

static int64_t new_size(Mutator *m, int64_t old) {
    int64_t size = new_integer(m, old);
    return size >= 0 ? size : ~size;
}

void change_shape(Mutator *m, Part *tensor) {
    Draft draft = draft_of(m, tensor);
    int axis = choose(m, draft.rank);
    int64_t *from = &draft.sizes[axis];
    if (draft.rank > 0 && one_in(m, 2)) {
        *from = new_size(m, *from);
    } else if (draft.rank == MOST_AXES || (draft.rank > 0 && one_in(m, 2))) {
        memmove(from, from + 1, (size_t)(--draft.rank - axis) * sizeof *from);
    } else {
        do {
            memmove(from + 1, from, (size_t)(draft.rank++ - axis) * sizeof *from);
            *from = one_in(m, 4) ? new_size(m, 1) : 1;
        } while (draft.rank < MOST_AXES && !one_in(m, 3) && draft.rank > 3);
    }
    write_draft(m, tensor, &draft);
}

void change_type(Mutator *m, Part *tensor) {
    Draft draft = draft_of(m, tensor);
    draft.dtype = any_dtype(m, UINT32_MAX);
    write_draft(m, tensor, &draft);
}

void change_role(Mutator *m, Part *tensor) {
    Draft draft = draft_of(m, tensor);
    const char *name = text_of(tensor, TENSOR_NAME);
    bool is_feed = tensor->number == MODEL_FEED;
    if (!is_feed && tensor->parent->kind != KIND_GRAPH) {
        return;
    }
    // A weight that is also an input may be overridden.
    if (!one_in(m, 8)) {
        remove_part(tensor);
        remove_input(m, name);
    }
    write_draft(m, add_tensor(m, !is_feed, name), &draft);
}

static bool replace_in(int64_t *numbers, int64_t count, int64_t old, int64_t size) {
    bool found = false;
    for (int64_t i = 0; i < count; i++) {
        found = found || numbers[i] == old;
        numbers[i] = numbers[i] == old ? size : numbers[i];
    }
    return found;
}

// Equal sizes usually have to stay equal, in shapes, and often in attributes and elements too.
static void replace_size(Mutator *m, int64_t old, int64_t size) {
    bool changes_numbers = one_in(m, 2);
    Parts tensors = parts_of_kind(m->model, KIND_TENSOR);
    for (int i = 0; i < tensors.count; i++) {
        Draft draft = draft_of(m, tensors.items[i]);
        bool is_list = draft.stored == TALLOW_INT64 && draft.rank <= 1;
        if (is_list ? changes_numbers && replace_in(draft.elements, draft.count, old, size)
                    : replace_in(draft.sizes, draft.rank, old, size)) {
            write_draft(m, tensors.items[i], &draft);
        }
    }
    Parts leaves = parts_of_kind(m->model, KIND_LEAF);
    for (int i = 0; changes_numbers && old > 1 && i < leaves.count; i++) {
        Part *leaf = leaves.items[i];
        if (leaf->parent->kind == KIND_ATTRIBUTE && leaf->number != ATTRIBUTE_KIND) {
            replace_in((int64_t *)&leaf->bits, 1, old, size);
        }
    }
}

// Only an empty tensor can have a huge size.
void change_size_everywhere(Mutator *m, Part *tensor) {
    Draft chosen = draft_of(m, tensor);
    int64_t old = chosen.sizes[choose(m, chosen.rank)];
    int64_t size = new_size(m, old);
    if (size > MOST_ELEMENTS && !one_in(m, 4)) {
        replace_size(m, chosen.sizes[choose(m, chosen.rank)], 0);
    }
    replace_size(m, old, size);
}

void change_type_everywhere(Mutator *m, Part *tensor) {
    enum { FLOATS = 1 << TALLOW_FLOAT16 | 1 << TALLOW_FLOAT32 | 1 << TALLOW_FLOAT64 };
    DType old = draft_of(m, tensor).dtype;
    DType dtype = any_dtype(m, dtype_is_float(old) && one_in(m, 2) ? FLOATS : UINT32_MAX);
    Parts tensors = parts_of_kind(m->model, KIND_TENSOR);
    for (int i = 0; i < tensors.count; i++) {
        Draft draft = draft_of(m, tensors.items[i]);
        if (draft.dtype == old) {
            draft.dtype = dtype;
            write_draft(m, tensors.items[i], &draft);
        }
    }
}
