// Sequences: making them, changing them and taking them apart.
#include <inttypes.h>

#include "host/objects.h"
#include "lower/objects.h"
#include "lower/ops/families.h"

// Each change copies the list of known items, so a longer one is left to the run.
enum { MAX_KNOWN_ITEMS = 512 };

static ObjectType sequence_of(Ir *ir, DType dtype, const Value *items, int64_t count) {
    ObjectType type = {
        .nesting.sequence = true,
        .dtype = dtype,
        .shape.rank = RANK_NONE,
        .length = ir_int(ir, count),
        .items = count <= MAX_KNOWN_ITEMS ? items : NULL,
    };
    for (int64_t i = 0; i < count; i++) {
        cover_shape(&type, &items[i]->shape);
    }
    return type;
}

static Value construct(Ir *ir, DType dtype, const Value *items, int count) {
    return host_object(ir, (HostOperation){"sequence", host_construct_sequence, NULL}, items, count,
                       sequence_of(ir, dtype, items, count));
}

Value empty_sequence(Ir *ir, DType dtype) {
    return construct(ir, dtype, NEW(ir->arena, Value), 0);
}

static void lower_sequence_empty(Lowering *l) {
    output(l, 0, empty_sequence(l->ir, dtype_attribute(l, "dtype", TALLOW_FLOAT32)));
}

static void lower_sequence_construct(Lowering *l) {
    output(l, 0, construct(l->ir, input(l, 0)->dtype, l->inputs, l->input_count));
}

// ---- Items ----

// A place among known items, of which there are `count`.
typedef struct Place {
    bool is_known;
    int64_t index;
    int64_t count;
} Place;

// `may_be_end` allows the place after the last item. No position means the last that is allowed.
static Place find_place(Ir *ir, const ObjectType *type, Value position, bool may_be_end) {
    Place place = {0};
    if (ir->stopped || !type->items || !sym_is_constant(type->length, &place.count)) {
        return place;
    }
    int64_t last = may_be_end ? place.count : place.count - 1;
    int64_t asked = last;
    if (position && !(position->contents && sym_is_constant(position->contents[0], &asked))) {
        return place;
    }
    place.index = asked < 0 ? asked + place.count : asked;
    place.is_known = place.index >= 0 && place.index <= last;
    if (!place.is_known) {
        ir_fail(ir, "position %" PRId64 " is out of range for a sequence of length %" PRId64, asked,
                place.count);
    }
    return place;
}

// The type after `item` is inserted, or, if that is NULL, after one is erased.
static ObjectType changed_type(Ir *ir, const ObjectType *before, Value item, Value position) {
    Place place = find_place(ir, before, position, item != NULL);
    int change = item ? 1 : -1;
    ObjectType type = *before;
    type.dtype = item ? item->dtype : type.dtype;
    if (place.is_known) {
        Value *items = NEW_ARRAY(ir->arena, Value, place.count + 1);
        for (int64_t i = 0; i < place.count + change; i++) {
            items[i] =
                item && i == place.index ? item : before->items[i < place.index ? i : i - change];
        }
        return sequence_of(ir, type.dtype, items, place.count + change);
    }
    if (item) {
        cover_shape(&type, &item->shape);
    }
    type.nesting.optional = false;
    type.length = type.length ? not_negative(ir, sym_add_int(type.length, change)) : NULL;
    type.items = NULL;
    return type;
}

Value insert_item(Lowering *l, Value sequence, Value item, Value position) {
    Ir *ir = l->ir;
    if (ir->stopped || is_poison(item)) {
        return ir->poison;
    }
    const ObjectType *type = sequence->object;
    if (item->object || type->nesting.key ||
        (type->shape.rank != RANK_NONE && type->dtype != item->dtype)) {
        return ir_fail(ir, "an item of type %s cannot join a %s", value_kind_text(ir->arena, item),
                       value_kind_text(ir->arena, sequence));
    }
    const Value inputs[] = {sequence, item, position};
    return host_object(ir, (HostOperation){"insert item", host_insert_item, NULL}, inputs,
                       COUNT_OF(inputs), changed_type(ir, type, item, position));
}

Value item_at(Lowering *l, Value sequence, Value position) {
    Ir *ir = l->ir;
    if (ir->stopped) {
        return ir->poison;
    }
    const ObjectType *type = sequence->object;
    Place place = find_place(ir, type, position, false);
    if (place.is_known) {
        return type->items[place.index];
    }
    HostOperation operation = {"item", host_item_at, NULL};
    const Value inputs[] = {sequence, position};
    if (type->nesting.key) {
        ObjectType map = {.nesting.key = type->nesting.key, .dtype = type->dtype};
        return host_object(ir, operation, inputs, COUNT_OF(inputs), map);
    }
    Shape shape = item_shape(l, type);
    return host_value(ir, operation, inputs, COUNT_OF(inputs), type->dtype, &shape);
}

Value sequence_length(Ir *ir, Value sequence) {
    if (sequence->object->length) {
        return ir_dim(ir, TALLOW_INT64, sequence->object->length);
    }
    return host_value(ir, (HostOperation){"length", host_sequence_length, NULL}, &sequence, 1,
                      TALLOW_INT64, &(Shape){0});
}

static void lower_sequence_insert(Lowering *l) {
    sequence_input(l, 0);
    output(l, 0, insert_item(l, input(l, 0), input(l, 1), scalar_input(l, 2)));
}

static void lower_sequence_erase(Lowering *l) {
    const ObjectType *type = sequence_input(l, 0);
    const Value inputs[] = {input(l, 0), scalar_input(l, 1)};
    if (type) {
        output(l, 0,
               host_object(l->ir, (HostOperation){"erase item", host_erase_item, NULL}, inputs,
                           COUNT_OF(inputs), changed_type(l->ir, type, NULL, inputs[1])));
    }
}

static void lower_sequence_at(Lowering *l) {
    sequence_input(l, 0);
    output(l, 0, item_at(l, input(l, 0), scalar_input(l, 1)));
}

static void lower_sequence_length(Lowering *l) {
    if (sequence_input(l, 0)) {
        output(l, 0, sequence_length(l->ir, input(l, 0)));
    }
}

// ---- From a tensor and back ----

// The size of each part, as an int64 vector.
static Value part_sizes(Lowering *l, Sym total) {
    Ir *ir = l->ir;
    Value split = input(l, 1);
    if (!split) {
        return filled(ir, TALLOW_INT64, SHAPE(total), 1);
    }
    if (!expect_rank(l, 1, 0, 1) || split->shape.rank == 1) {
        return ir_cast(ir, split, TALLOW_INT64);
    }
    Sym size = integer_of(l, split);
    ir_require(ir, sym_less(ir_int(ir, 0), size), "split must be positive", size, NULL);
    Value step = ir_dim(ir, TALLOW_INT64, size);
    Value starts = ir_mul(ir, ir_iota(ir, not_negative(ir, sym_ceil_div(total, size))), step);
    return ir_min(ir, step, ir_sub(ir, ir_dim(ir, TALLOW_INT64, total), starts));
}

static const Value *known_parts(Lowering *l, Value sizes, const SequenceAxis *along) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Integers list = integers_of(l, sizes);
    Value *parts = NEW_ARRAY(ir->arena, Value, list.count);
    Sym start = ir_int(ir, 0);
    for (int i = 0; i < list.count; i++) {
        ir_require_size(ir, list.items[i], "a part's size is negative or too large");
        Value part = ir_narrow(ir, x, along->axis, start, list.items[i]);
        parts[i] = along->items_lack_it ? ir_squeeze(ir, part, along->axis) : part;
        start = sym_add(start, list.items[i]);
    }
    ir_require_equal(ir, start, ir_size(ir, x, along->axis),
                     "the parts' sizes do not add up to the axis's");
    return parts;
}

static ObjectType split_type(Lowering *l, Value sizes, const SequenceAxis *along) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    Sym length = ir_size(ir, sizes, 0);
    int64_t count = 0;
    if (sym_is_constant(length, &count) && count > 0 && count <= MAX_KNOWN_ITEMS) {
        const Value *parts = known_parts(l, sizes, along);
        return sequence_of(ir, x->dtype, parts, ir->stopped ? 0 : count);
    }
    ObjectType type = {.nesting.sequence = true, .dtype = x->dtype, .length = length};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axis != along->axis) {
            type.shape.sizes[type.shape.rank++] = x->shape.sizes[axis];
        } else if (!along->items_lack_it) {
            type.shape.sizes[type.shape.rank++] = input(l, 1) ? NULL : ir_int(ir, 1);
        }
    }
    return type;
}

static void lower_split_to_sequence(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    SequenceAxis *along = NEW(ir->arena, SequenceAxis);
    along->axis = axis_attribute(l, x->shape.rank);
    along->items_lack_it = !input(l, 1) && !flag_attribute(l, "keepdims");
    const Value inputs[] = {x, part_sizes(l, ir_size(ir, x, along->axis))};
    output(l, 0,
           host_object(ir, (HostOperation){"split to sequence", host_split_to_sequence, along},
                       inputs, COUNT_OF(inputs), split_type(l, inputs[1], along)));
}

static Value concat_known(Lowering *l, const ObjectType *type, int64_t count) {
    Ir *ir = l->ir;
    bool stacks = int_attribute(l, "new_axis");
    int axis = axis_attribute(l, type->items[0]->shape.rank + stacks);
    return stacks ? stacked(ir, type->items, (int)count, axis)
                  : ir_concat(ir, type->items, (int)count, axis);
}

static Value concat_in_run(Lowering *l, const ObjectType *type) {
    Ir *ir = l->ir;
    Shape item = item_shape(l, type);
    SequenceAxis *along = NEW(ir->arena, SequenceAxis);
    along->items_lack_it = int_attribute(l, "new_axis");
    int rank = item.rank + along->items_lack_it;
    along->axis = axis_attribute(l, rank);
    Shape shape = {0};
    for (int axis = 0, from = 0; axis < rank; axis++) {
        bool is_joined = axis == along->axis;
        Sym size = is_joined && along->items_lack_it ? ir_int(ir, 1) : item.sizes[from++];
        if (is_joined) {
            size = size && type->length ? sym_mul(size, type->length) : NULL;
        }
        ir_append_size(ir, &shape, size);
    }
    return host_value(ir, (HostOperation){"concat sequence", host_concat_sequence, along},
                      l->inputs, 1, type->dtype, &shape);
}

static void lower_concat_from_sequence(Lowering *l) {
    const ObjectType *type = sequence_input(l, 0);
    int64_t count = 0;
    if (!type) {
        return;
    }
    if (type->nesting.key) {
        ir_fail(l->ir, "maps cannot be joined");
    } else if (type->items && sym_is_constant(type->length, &count) && count > 0) {
        output(l, 0, concat_known(l, type, count));
    } else {
        output(l, 0, concat_in_run(l, type));
    }
}

const Operator SEQUENCE_OPERATORS[] = {
    {"ConcatFromSequence", lower_concat_from_sequence, 0},
    {"SequenceAt", lower_sequence_at, 0},
    {"SequenceConstruct", lower_sequence_construct, 0},
    {"SequenceEmpty", lower_sequence_empty, 0},
    {"SequenceErase", lower_sequence_erase, 0},
    {"SequenceInsert", lower_sequence_insert, 0},
    {"SequenceLength", lower_sequence_length, 0},
    {"SplitToSequence", lower_split_to_sequence, 0},
    {0},
};
