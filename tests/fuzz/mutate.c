// libFuzzer's entry points for changing a model, and the changes that know nothing of ONNX.
#include "mutate.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/table.h"
#include "base/text.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *to, size_t room, unsigned seed);

// ---- Choices ----

int choose(Mutator *m, int count) {
    m->random = m->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((m->random >> 32) * (uint64_t)count >> 32);
}

bool one_in(Mutator *m, int count) {
    return choose(m, count) == 0;
}

Part *any_of(Mutator *m, Parts parts) {
    return parts.count > 0 ? parts.items[choose(m, parts.count)] : NULL;
}

int64_t new_integer(Mutator *m, int64_t old) {
    // Where an int, a size, their products or an int64 overflow.
    static const int EDGES[] = {8, 16, 21, 24, 30, 31, 31, 32, 32, 40, 47, 48, 62, 63, 63, 63};
    uint64_t edge = ((uint64_t)1 << PICK(m, EDGES)) + (uint64_t)choose(m, 3) - 1;
    const uint64_t options[] = {
        (uint64_t)choose(m, 4),
        (uint64_t)choose(m, 4),
        (uint64_t)choose(m, 70),
        -(uint64_t)choose(m, 6),
        (uint64_t)old + (uint64_t)choose(m, 5) - 2,
        (uint64_t)old * 2,
        edge,
        one_in(m, 2) ? edge : -edge,
    };
    return (int64_t)PICK(m, options);
}

double new_real(Mutator *m, double old) {
    static const double ODD[] = {0, -0.0, NAN, INFINITY, -INFINITY, 3e38, -3e38, 1e-38, 1e-44};
    const double options[] = {
        PICK(m, ODD), -old, old / 2, choose(m, 17) / 4.0 - 2, (double)new_integer(m, 0),
    };
    return PICK(m, options);
}

DType any_dtype(Mutator *m, uint32_t types) {
    static const DType USUAL[] = {TALLOW_FLOAT32, TALLOW_INT64};
    enum { TRIES = 100 };
    for (int i = 0; i < TRIES; i++) {
        int number = one_in(m, 8) ? (int)PICK(m, USUAL) : choose(m, sizeof types * CHAR_BIT);
        if ((types >> number & 1) && dtype_is_known(number)) {
            return (DType)number;
        }
    }
    return TALLOW_FLOAT32;
}

const char *new_name(Mutator *m) {
    return text_format(&m->arena, "v%x", (unsigned)choose(m, UINT16_MAX));
}

// ---- Any field ----

static void change_leaf(Mutator *m, Part *leaf) {
    enum { MOST_GROWTH = 8 };
    if (leaf->type != WIRE_BYTES) {
        leaf->bits = (uint64_t)new_integer(m, (int64_t)leaf->bits);
        return;
    }
    uint8_t *bytes = NEW_ARRAY(&m->arena, uint8_t, leaf->size + MOST_GROWTH);
    memcpy(bytes, leaf->bytes, leaf->size);
    set_bytes(leaf, bytes, LLVMFuzzerMutate(bytes, leaf->size, leaf->size + MOST_GROWTH));
}

static void remove_field(Mutator *m, Part *message) {
    Part *field = any_of(m, message->parts);
    if (field) {
        remove_part(field);
    }
}

static void repeat_field(Mutator *m, Part *message) {
    Part *field = any_of(m, message->parts);
    for (int count = one_in(m, 4) ? choose(m, 2 * MAX_RANK) : 1; field && count > 0; count--) {
        add_copy(message, field->number, field);
    }
}

static void remove_sibling(Mutator *m, Part *leaf) {
    remove_field(m, leaf->parent);
}

static void repeat_sibling(Mutator *m, Part *leaf) {
    repeat_field(m, leaf->parent);
}

static void change_settings(Mutator *m, Part *model) {
    field_of(model, MODEL_SETTINGS, WIRE_VARINT)->bits = (uint64_t)choose(m, UINT16_MAX);
}

// ---- Choosing a change ----

static const struct {
    void (*apply)(Mutator *m, Part *part);
    Kind kind;
    int weight;
} CHANGES[] = {
    {change_leaf, KIND_LEAF, 4},
    {remove_sibling, KIND_LEAF, 2},
    {repeat_sibling, KIND_LEAF, 2},
    {remove_field, KIND_NODE, 2},
    {change_settings, KIND_MODEL, 5},
    {change_opset, KIND_OPSET, 2},
    {change_elements, KIND_TENSOR, 14},
    {change_shape, KIND_TENSOR, 10},
    {change_type, KIND_TENSOR, 2},
    {change_role, KIND_TENSOR, 7},
    {change_size_everywhere, KIND_TENSOR, 10},
    {change_type_everywhere, KIND_TENSOR, 4},
    {change_attribute, KIND_ATTRIBUTE, 18},
    {give_attribute, KIND_NODE, 8},
    {give_input, KIND_NODE, 3},
    {give_output, KIND_NODE, 3},
    {rewire_input, KIND_NODE, 4},
    {insert_node, KIND_NODE, 8},
    {wrap_in_if, KIND_NODE, 1},
    {wrap_in_loop, KIND_NODE, 1},
    {wrap_in_function, KIND_NODE, 1},
    {take_operator, KIND_NODE, 2},
    {splice_donor, KIND_NODE, 6},
};

static bool try_change(Mutator *m) {
    int total = 0;
    for (int i = 0; i < COUNT_OF(CHANGES); i++) {
        total += CHANGES[i].weight;
    }
    int row = 0;
    for (int left = choose(m, total); left >= CHANGES[row].weight; row++) {
        left -= CHANGES[row].weight;
    }
    Part *part = any_of(m, parts_of_kind(m->model, CHANGES[row].kind));
    if (part) {
        CHANGES[row].apply(m, part);
    }
    return part != NULL;
}

// libFuzzer changes an input several times in a row. After most changes the model is refused, and
// further ones would only meet the same refusal, so they start from the latest model that ran.
enum { LARGEST_KEPT = 1 << 16 };

static struct {
    uint64_t refused; // a hash
    uint8_t running[LARGEST_KEPT];
    size_t size;
} latest;

void mutator_hear(const uint8_t *data, size_t size, bool has_run) {
    if (has_run && size <= LARGEST_KEPT) {
        memcpy(latest.running, data, size);
        latest.size = size;
    } else {
        latest.refused = hash_bytes(data, size);
    }
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *donor,
                                 size_t donor_size, uint8_t *to, size_t room, unsigned seed) {
    Mutator m = {.random = seed};
    if (latest.size > 0 && hash_bytes(data, size) == latest.refused && !one_in(&m, 8)) {
        data = latest.running;
        size = latest.size;
    }
    m.model = message_read(&m.arena, KIND_MODEL, data, size);
    m.donor = message_read(&m.arena, KIND_MODEL, donor, donor_size);
    while (!try_change(&m)) {
    }
    size_t written = message_write(m.model, to, room);
    arena_release(&m.arena);
    return written;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    enum { CHANGES_FOR_ONE_OF_BYTES = 32 };
    if (seed % CHANGES_FOR_ONE_OF_BYTES == 0) {
        return LLVMFuzzerMutate(data, size, room);
    }
    return LLVMFuzzerCustomCrossOver(data, size, data, size, data, room, seed);
}
