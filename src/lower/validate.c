// Checks a node against its operator's schema, so that no lowering has to.
#include <inttypes.h>
#include <string.h>

#include "lower/driver.h"
#include "lower/objects.h"

static const char *kind_name(OnnxAttributeKind kind) {
    static const char *const NAMES[] = {
        [ONNX_ATTRIBUTE_NONE] = "empty",
        [ONNX_ATTRIBUTE_FLOAT] = "a float",
        [ONNX_ATTRIBUTE_INT] = "an integer",
        [ONNX_ATTRIBUTE_STRING] = "a string",
        [ONNX_ATTRIBUTE_TENSOR] = "a tensor",
        [ONNX_ATTRIBUTE_GRAPH] = "a graph",
        [ONNX_ATTRIBUTE_FLOATS] = "a list of floats",
        [ONNX_ATTRIBUTE_INTS] = "a list of integers",
        [ONNX_ATTRIBUTE_STRINGS] = "a list of strings",
        [ONNX_ATTRIBUTE_OTHER] = "of another kind",
    };
    return NAMES[kind];
}

static void validate_attribute(Lowering *l, const OnnxAttribute *attribute) {
    const AttributeSchema *schema = schema_attribute(l->schema, attribute->name);
    // ONNX leaves names that start with two underscores to tools.
    if (!schema && strncmp(attribute->name, "__", 2) != 0) {
        ir_fail(l->ir, "the operator has no attribute \"%s\" in opset %" PRId64, attribute->name,
                l->opset);
    } else if (attribute->reference) {
        ir_fail(l->ir, "attribute \"%s\" refers to \"%s\" outside any function", attribute->name,
                attribute->reference);
    } else if (schema && schema->kind != attribute->kind) {
        ir_fail(l->ir, "attribute \"%s\" is %s; expected %s", attribute->name,
                kind_name(attribute->kind), kind_name(schema->kind));
    } else if (schema && find_attribute(l, attribute->name) != attribute) {
        ir_fail(l->ir, "attribute \"%s\" is given twice", attribute->name);
    } else if (schema) {
        refuse_cut_text(l->ir, attribute);
    }
}

static void validate_attributes(Lowering *l) {
    for (int i = 0; i < l->node->attributes.count && !l->ir->stopped; i++) {
        validate_attribute(l, &l->node->attributes.items[i]);
    }
    for (int i = 0; i < l->schema->attribute_count; i++) {
        const AttributeSchema *schema = &l->schema->attributes[i];
        if (schema->required && !find_attribute(l, schema->name)) {
            ir_fail(l->ir, "attribute \"%s\" is required", schema->name);
        }
    }
}

static const char *type_set_text(Arena *arena, uint32_t types) {
    if (types == TAKES_OBJECTS) {
        return "a sequence, a map or an optional";
    }
    Text text = {.arena = arena};
    for (int type = 0; types; type++, types >>= 1) {
        if ((types & 1) && dtype_is_known(type)) {
            text_append(&text, "%s%s", text.length ? ", " : "", dtype_name((DType)type));
        }
    }
    return text_string(&text);
}

static void validate_type(Lowering *l, Value x, const InputSchema *schema) {
    Value model = schema->same_type_as < 0 ? NULL : input(l, schema->same_type_as);
    if (!(schema->types & (x->object ? TAKES_OBJECTS : 1U << x->dtype))) {
        ir_fail(l->ir, "%s has type %s; expected %s", schema->name,
                value_kind_text(l->ir->arena, x), type_set_text(l->ir->arena, schema->types));
    } else if (model && !is_poison(model) && model->dtype != x->dtype) {
        ir_fail(l->ir, "types differ: %s and %s", dtype_name(model->dtype), dtype_name(x->dtype));
    }
}

static bool is_empty_vector(Value x) {
    return x && x->shape.rank == 1 && sym_is(x->shape.sizes[0], 0);
}

static bool may_be_empty_vector(Value x) {
    return x && x->shape.rank == 1 && sym_lower_bound(x->shape.sizes[0]) <= 0;
}

// An empty zero point that follows an empty scale is really there, and gives the result its type.
static bool stands_for_absent(const Lowering *l, int index, const InputSchema *schema) {
    bool gives_type =
        strcmp(schema->name, "y_zero_point") == 0 && may_be_empty_vector(input(l, index - 1));
    return is_empty_vector(input(l, index)) && schema->presence == PRESENCE_OPTIONAL &&
           !(schema->types & TAKES_OBJECTS) && !gives_type;
}

static void validate_input(Lowering *l, int index) {
    const InputSchema *schema = schema_input(l->schema, index);
    Value x = input(l, index);
    if (!schema) {
        if (x) {
            ir_fail(l->ir, "there are %d inputs; expected at most %d", l->input_count,
                    l->schema->input_count);
        }
    } else if (!x) {
        if (schema->presence != PRESENCE_OPTIONAL) {
            ir_fail(l->ir, "input %s is required", schema->name);
        }
    } else if (!is_poison(x)) {
        if (stands_for_absent(l, index, schema)) {
            l->inputs[index] = NULL;
        } else {
            validate_type(l, x, schema);
        }
    }
}

void validate_node(Lowering *l) {
    for (int i = 0; i < l->input_count || i < l->schema->min_inputs; i++) {
        validate_input(l, i);
    }
    if (l->output_count == 0 || l->output_count > l->schema->max_outputs) {
        ir_fail(l->ir, "there are %d outputs; expected %s %d", l->output_count,
                l->output_count ? "at most" : "at least",
                l->output_count ? l->schema->max_outputs : 1);
    }
    validate_attributes(l);
}
