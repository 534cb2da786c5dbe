// Reading a node's attributes, with the defaults of its opset.
#include <inttypes.h>
#include <string.h>

#include "lower/lowering.h"

const OnnxAttribute *find_attribute(const Lowering *l, const char *name) {
    for (int i = 0; i < l->node->attributes.count; i++) {
        if (strcmp(l->node->attributes.items[i].name, name) == 0) {
            return &l->node->attributes.items[i];
        }
    }
    return NULL;
}

static OnnxAttribute attribute_or_default(const Lowering *l, const char *name) {
    const OnnxAttribute *given = find_attribute(l, name);
    if (given) {
        return *given;
    }
    const AttributeSchema *schema = schema_attribute(l->schema, name);
    if (!schema) {
        return (OnnxAttribute){.string = ""};
    }
    return (OnnxAttribute){
        .integer = schema->integer,
        .number = schema->number,
        .string = schema->string ? schema->string : "",
    };
}

int64_t int_attribute(const Lowering *l, const char *name) {
    return attribute_or_default(l, name).integer;
}

float float_attribute(const Lowering *l, const char *name) {
    return attribute_or_default(l, name).number;
}

const char *string_attribute(const Lowering *l, const char *name) {
    return attribute_or_default(l, name).string;
}

int bounded_attribute(Lowering *l, const char *name, int least, int most) {
    int64_t value = int_attribute(l, name);
    if (value < least || value > most) {
        ir_fail(l->ir, "%s is %" PRId64 "; expected %d to %d", name, value, least, most);
        return least;
    }
    return (int)value;
}

bool flag_attribute(Lowering *l, const char *name) {
    return bounded_attribute(l, name, 0, 1);
}

void refuse_attribute(Lowering *l, const char *name) {
    const OnnxAttribute *given = find_attribute(l, name);
    if (given && (given->integer != 0 || given->number != 0)) {
        ir_unsupported(l->ir, "attribute \"%s\" is not supported", name);
    }
}

void refuse_cut_text(Ir *ir, const OnnxAttribute *attribute) {
    if (attribute->is_cut) {
        ir_unsupported(ir, "a zero byte in the text of attribute \"%s\" is not supported",
                       attribute->name);
    }
}

int choice_attribute(Lowering *l, const char *name, const char *const *choices) {
    const char *value = string_attribute(l, name);
    const AttributeSchema *schema = schema_attribute(l->schema, name);
    value = value[0] == '\0' && schema && schema->string ? schema->string : value;
    if (value[0] == '\0') {
        return 0;
    }
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0) {
            return i;
        }
    }
    Text known = {.arena = l->ir->arena};
    for (int i = 0; choices[i]; i++) {
        text_append(&known, "%s\"%s\"", i ? ", " : "", choices[i]);
    }
    ir_fail(l->ir, "%s is \"%s\"; expected one of %s", name, value, text_string(&known));
    return 0;
}

DType dtype_attribute(Lowering *l, const char *name, DType fallback) {
    if (!find_attribute(l, name)) {
        return fallback;
    }
    int64_t type = int_attribute(l, name);
    if (!dtype_is_known(type)) {
        ir_unsupported(l->ir, "type %s (number %" PRId64 ") is not supported", onnx_type_name(type),
                       type);
        return fallback;
    }
    return (DType)type;
}

int axis_attribute(Lowering *l, int rank) {
    return ir_axis(l->ir, int_attribute(l, "axis"), rank);
}

Integers integers_attribute(Lowering *l, const char *name) {
    const OnnxAttribute *attribute = find_attribute(l, name);
    if (!attribute) {
        return (Integers){0};
    }
    Sym *items = NEW_ARRAY(l->ir->arena, Sym, attribute->integers.count);
    for (int i = 0; i < attribute->integers.count; i++) {
        items[i] = ir_int(l->ir, attribute->integers.items[i]);
    }
    return (Integers){items, attribute->integers.count, true};
}
