// The operators of ai.onnx.ml that make and read maps.
#include "host/objects.h"
#include "lower/objects.h"
#include "lower/ops/families.h"
#include "lower/ops/strings.h"

// The one of two attributes that lists anything, as a vector.
static Value listed_keys(Lowering *l, const char *strings_name, const char *integers_name) {
    const OnnxAttribute *strings = find_attribute(l, strings_name);
    const OnnxAttribute *integers = find_attribute(l, integers_name);
    strings = strings && strings->strings.count > 0 ? strings : NULL;
    integers = integers && integers->integers.count > 0 ? integers : NULL;
    if (!strings == !integers) {
        return ir_fail(l->ir, "exactly one of \"%s\" and \"%s\" is required", strings_name,
                       integers_name);
    }
    return attribute_constant(l->ir, strings ? strings : integers);
}

static void lower_zip_map(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    expect_rank(l, 0, 1, 2);
    Value keys = listed_keys(l, "classlabels_strings", "classlabels_int64s");
    Value rows = x->shape.rank == 1 ? ir_unsqueeze(ir, x, 0) : x;
    ir_require_equal(ir, ir_size(ir, rows, 1), ir_size(ir, keys, 0),
                     "the numbers of columns and of labels differ");
    ObjectType type = {
        .nesting = {.sequence = true, .key = keys->dtype},
        .dtype = x->dtype,
        .length = ir_size(ir, rows, 0),
    };
    const Value inputs[] = {keys, rows};
    output(l, 0,
           host_object(ir, (HostOperation){"zip maps", host_zip_maps, NULL}, inputs,
                       COUNT_OF(inputs), type));
}

// The keys and the values of the node's input.
static ValuePair entries_of_input(Lowering *l) {
    Ir *ir = l->ir;
    Value x = input(l, 0);
    if (!x->object || nesting_kind(x->object->nesting) != TALLOW_KIND_MAP) {
        ir_fail(ir, "X has type %s; expected a map", value_kind_text(ir->arena, x));
        return (ValuePair){ir->poison, ir->poison};
    }
    const OutputType types[MAP_ITEM_COUNT] = {
        [MAP_KEYS] = {x->object->nesting.key, {.rank = 1}},
        [MAP_VALUES] = {x->object->dtype, {.rank = 1}},
    };
    Value entries[MAP_ITEM_COUNT];
    host_outputs(ir, (HostOperation){"map entries", host_map_entries, NULL}, &x, 1, types,
                 MAP_ITEM_COUNT, entries);
    return (ValuePair){entries[MAP_KEYS], entries[MAP_VALUES]};
}

// One row with the value of each wanted key, or zero.
static Value look_up(Ir *ir, ValuePair entries, Value wanted) {
    Value padded = pad_axis(ir, entries.second, 0, ir_int(ir, 0), ir_int(ir, 1), 0);
    Value places = find_keys(ir, entries.first, wanted);
    return ir_unsqueeze(ir, ir_gather(ir, padded, 0, &places, 1), 0);
}

static void lower_dict_vectorizer(Lowering *l) {
    ValuePair entries = entries_of_input(l);
    output(l, 0, look_up(l->ir, entries, listed_keys(l, "string_vocabulary", "int64_vocabulary")));
}

static void lower_cast_map(Lowering *l) {
    static const DType TYPES[] = {TALLOW_FLOAT32, TALLOW_STRING, TALLOW_INT64};
    Ir *ir = l->ir;
    ValuePair entries = entries_of_input(l);
    DType dtype =
        TYPES[choice_attribute(l, "cast_to", CHOICES("TO_FLOAT", "TO_STRING", "TO_INT64"))];
    entries.first = ir_cast(ir, entries.first, TALLOW_INT64);
    if (dtype != TALLOW_STRING) {
        entries.second = ir_cast(ir, parse_numbers(ir, entries.second, dtype), dtype);
    }
    bool is_sparse = choice_attribute(l, "map_form", CHOICES("DENSE", "SPARSE"));
    Sym count = is_sparse ? ir_int(ir, int_attribute(l, "max_map")) : ir_size(ir, entries.first, 0);
    ir_require_size(ir, count, "max_map is negative or too large");
    Value keys = is_sparse ? ir_iota(ir, count) : ir_sort(ir, entries.first, 0, count, false).first;
    Value row = look_up(ir, entries, keys);
    output(l, 0, dtype == TALLOW_STRING ? format_numbers(ir, row) : row);
}

const Operator MAP_OPERATORS[] = {
    {ML("CastMap"), lower_cast_map, 0},
    {ML("DictVectorizer"), lower_dict_vectorizer, 0},
    {ML("ZipMap"), lower_zip_map, 0},
    {0},
};
