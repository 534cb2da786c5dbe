// Gives the model's inputs their types, their shapes and the symbols in them.
#include <string.h>

#include "ir/layout.h"
#include "lower/driver.h"
#include "lower/objects.h"
#include "onnx/declared.h"

typedef struct Inputs {
    Driver *driver;
    bool exact;
    bool splits_names;
    Table given;   // GivenInput by name
    Table symbols; // Sym by declared name
} Inputs;

// One input while it is being made.
typedef struct Draft {
    const OnnxValueInfo *declared;
    const Array *given; // or NULL
    DType dtype;
    Shape shape;
    int definition_count;
    Definition definitions[MAX_RANK + MAX_SYMBOLIC_ELEMENTS];
} Draft;

static bool is_identifier(const char *name) {
    static const char CHARACTERS[] =
        "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    bool starts_with_digit = name[0] >= '0' && name[0] <= '9';
    return name[0] != '\0' && !starts_with_digit && name[strspn(name, CHARACTERS)] == '\0';
}

// Whether what is given suits the declaration. If not, that is reported.
static bool check_given(Driver *driver, const OnnxValueInfo *declared, const Array *given) {
    Error error;
    if (check_input_array(declared, given, &error)) {
        return true;
    }
    report_error(driver, NULL, error.status, "%s", error.message);
    return false;
}

static Sym define_symbol(Ir *ir, Draft *draft, SymbolKind kind, const char *name, int position,
                         const int64_t *example) {
    if (!name) {
        name = text_format(ir->arena, "%s_%d", draft->declared->name, position);
    }
    Sym symbol = sym_symbol(ir->syms, kind, name, example);
    draft->definitions[draft->definition_count++] = (Definition){
        .symbol = symbol,
        .is_element = kind == SYMBOL_INPUT_ELEMENT,
        .position = position,
    };
    return symbol;
}

static Sym size_of_axis(Inputs *inputs, Draft *draft, int axis) {
    Ir *ir = inputs->driver->ir;
    const int64_t *example = draft->given ? &draft->given->sizes[axis] : NULL;
    OnnxDimension declared =
        draft->declared->rank < 0 ? (OnnxDimension){-1, ""} : draft->declared->dimensions[axis];
    if (example && inputs->exact) {
        return ir_int(ir, *example);
    }
    if (declared.value >= 0) {
        return ir_int(ir, declared.value);
    }
    if (!is_identifier(declared.name)) {
        return define_symbol(ir, draft, SYMBOL_INPUT_SIZE, NULL, axis, example);
    }
    Sym named = table_find_name(&inputs->symbols, declared.name);
    if (!named) {
        named = define_symbol(ir, draft, SYMBOL_INPUT_SIZE, declared.name, axis, example);
        *table_place_name(ir->arena, &inputs->symbols, declared.name) = (void *)named;
        return named;
    }
    int64_t earlier = 0;
    if (inputs->splits_names || (example && sym_example(named, &earlier) && earlier != *example)) {
        return define_symbol(ir, draft, SYMBOL_INPUT_SIZE, NULL, axis, example);
    }
    return named;
}

// NULL unless the input is a small integer or bool one. A symbol cannot hold every uint64,
// nor a string.
static const Sym *symbolic_contents(Ir *ir, Draft *draft) {
    int64_t count = 0;
    if (dtype_is_float(draft->dtype) || dtype_widened(draft->dtype) == TALLOW_UINT64 ||
        !shape_is_constant(&draft->shape, NULL) ||
        !sym_is_constant(shape_count(ir->syms, &draft->shape), &count) || count < 0 ||
        count > MAX_SYMBOLIC_ELEMENTS) {
        return NULL;
    }
    const void *data = draft->given ? draft->given->data : NULL;
    const char *name = draft->shape.rank == 0 ? draft->declared->name : NULL;
    Sym *contents = NEW_ARRAY(ir->arena, Sym, count);
    for (int i = 0; i < count; i++) {
        int64_t example = data ? dtype_get_int(draft->dtype, data, i) : 0;
        contents[i] =
            define_symbol(ir, draft, SYMBOL_INPUT_ELEMENT, name, i, data ? &example : NULL);
    }
    return contents;
}

// An example gives an undeclared rank. Shape inference may give the shape of the tensors inside.
static ObjectType object_input_type(Ir *ir, const OnnxValueInfo *declared, const Array *given) {
    ObjectType type = declared_object_type(ir, declared);
    if (given && !given->data) {
        type.shape.rank = given->rank;
        for (int axis = 0; axis < given->rank; axis++) {
            type.shape.sizes[axis] = ir_int(ir, given->sizes[axis]);
        }
    } else if (given && type.shape.rank == RANK_MIXED) {
        type.shape.rank = object_rank(object_at(given));
    }
    return type;
}

static Value create_object_input(Driver *driver, const OnnxValueInfo *declared,
                                 const Array *given) {
    Ir *ir = driver->ir;
    if (given && !given->data && !check_given(driver, declared, given)) {
        return ir->poison;
    }
    LIST_PUSH(ir->arena, &driver->result->input_names, declared->name);
    return with_object_type(ir, ir_input(ir, OBJECT_DTYPE, &(Shape){0}, NULL),
                            object_input_type(ir, declared, given));
}

static Value create_input(Inputs *inputs, const OnnxValueInfo *declared, const Array *given) {
    Driver *driver = inputs->driver;
    Ir *ir = driver->ir;
    if (!declared->unsupported && !nesting_is_plain(declared->nesting)) {
        return create_object_input(driver, declared, given);
    }
    if (declared->unsupported || (given && !check_given(driver, declared, given))) {
        return ir->poison;
    }
    Draft draft = {
        .declared = declared,
        .given = given,
        .dtype = given && given->dtype ? given->dtype : declared->dtype,
        .shape.rank = given ? given->rank : declared->rank,
    };
    if (!draft.dtype || draft.shape.rank < 0) {
        report_undecided(driver, NULL,
                         text_format(ir->arena, "input \"%s\" is declared without a %s",
                                     declared->name, draft.dtype ? "shape" : "type"));
        return ir->poison;
    }
    for (int axis = 0; axis < draft.shape.rank; axis++) {
        draft.shape.sizes[axis] = size_of_axis(inputs, &draft, axis);
    }
    Value value = ir_input(ir, draft.dtype, &draft.shape, symbolic_contents(ir, &draft));
    if (!is_poison(value)) {
        for (int i = 0; i < draft.definition_count; i++) {
            ir_define(ir, value->node, draft.definitions[i]);
        }
        LIST_PUSH(ir->arena, &driver->result->input_names, declared->name);
    }
    return value;
}

static void report_unknown_name(Driver *driver, const OnnxGraph *graph, const char *name) {
    Text names = {.arena = driver->ir->arena};
    for (int i = 0; i < graph->inputs.count; i++) {
        if (!graph->inputs.items[i].has_initializer) {
            text_append(&names, "%s\"%s\"", names.length ? ", " : "", graph->inputs.items[i].name);
        }
    }
    report_error(driver, NULL, TALLOW_ERROR_INPUT, "the model has no input \"%s\"; it takes %s",
                 name, names.length ? text_string(&names) : "none");
}

void lower_inputs(Scope *scope, const OnnxGraph *graph, const LowerRequest *request) {
    Driver *driver = scope->driver;
    Inputs inputs = {
        .driver = driver, .exact = request->exact, .splits_names = request->splits_names};
    for (int i = 0; i < request->given_count; i++) {
        const GivenInput *given = &request->given[i];
        *table_place_name(driver->ir->arena, &inputs.given, given->name) = (void *)given;
    }
    for (int i = 0; i < graph->inputs.count; i++) {
        const OnnxValueInfo *declared = &graph->inputs.items[i];
        const GivenInput *given = table_find_name(&inputs.given, declared->name);
        if (scope_find(scope, declared->name)) {
            report_error(driver, NULL, TALLOW_ERROR_MODEL, "two inputs are named \"%s\"",
                         declared->name);
        } else if (given || !declared->has_initializer) {
            Value value = create_input(&inputs, declared, given ? &given->array : NULL);
            report_stop(scope, NULL);
            scope_bind(scope, (Binding){.name = declared->name,
                                        .value = value,
                                        .unsupported = declared->unsupported});
        }
    }
    for (int i = 0; i < request->given_count; i++) {
        if (!scope_find(scope, request->given[i].name)) {
            report_unknown_name(driver, graph, request->given[i].name);
        }
    }
}
