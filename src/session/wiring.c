#include "session/wiring.h"

// Each of many nested concatenations may have a reader, which would make the cost quadratic.
enum { MOST_SEARCHED = 1024 };

typedef LIST(size_t) Indices;
typedef LIST(const char *) Names;

typedef struct Enclosure {
    const Step *step;
    size_t index;
    struct Enclosure *outer;
} Enclosure;

// A value may be copied, so it can lie in several buffers and have other writers in each.
typedef struct Place {
    const Node *node;
    int64_t output;
    const Buffer *buffer;
} Place;

typedef struct Writers {
    Indices steps;
    bool is_control; // an If or a Loop, which gives way to the steps of its body
} Writers;

typedef struct Reads {
    Indices sources;
    Names inputs;
    Table seen; // the writers and inputs that are in those lists
} Reads;

static Writers *writers_at(Wiring *wiring, void **place) {
    *place = *place ? *place : NEW(wiring->arena, Writers);
    return *place;
}

static void add_writer(Wiring *wiring, const Step *step, int output, size_t index,
                       bool is_control) {
    Value value = &step->node->outputs[output];
    Place place = {value->node, value->index, step->outputs[output].buffer};
    Writers *writers =
        writers_at(wiring, table_place(wiring->arena, &wiring->writers, &place, sizeof place));
    if (writers->is_control) {
        writers->steps.count = 0;
    }
    writers->is_control = is_control;
    LIST_PUSH(wiring->arena, &writers->steps, index);
}

static bool is_new(Wiring *wiring, Reads *reads, int64_t key) {
    void **place = table_place(&wiring->scratch, &reads->seen, &key, sizeof key);
    bool absent = !*place;
    *place = reads;
    return absent;
}

static void add_source(Wiring *wiring, Reads *reads, size_t source) {
    if (is_new(wiring, reads, (int64_t)source)) {
        LIST_PUSH(wiring->arena, &reads->sources, source);
    }
}

static void add_sources(Wiring *wiring, Reads *reads, const Writers *writers) {
    for (int i = 0; i < min_i64(writers->steps.count, MOST_SEARCHED); i++) {
        add_source(wiring, reads, writers->steps.items[i]);
    }
}

static void add_input(Wiring *wiring, Reads *reads, int number) {
    if (wiring->enclosure) {
        add_source(wiring, reads, wiring->enclosure->index);
        return;
    }
    const char *name = wiring->variant->lowered->input_names.items[number];
    const Writers *upload = table_find_name(&wiring->uploads, name);
    if (upload) {
        add_sources(wiring, reads, upload);
    } else if (is_new(wiring, reads, -1 - (int64_t)number)) {
        LIST_PUSH(wiring->arena, &reads->inputs, text_format(wiring->arena, "%s", name));
    }
}

static void find_writers(Wiring *wiring, Reads *reads, Value operand, const Buffer *buffer) {
    Value found[MOST_SEARCHED];
    int count = 0;
    found[count++] = operand;
    for (int i = 0; i < count; i++) {
        const Node *node = found[i]->node;
        Place place = {node, found[i]->index, buffer};
        const Writers *writers = table_find(&wiring->writers, &place, sizeof place);
        if (writers) {
            add_sources(wiring, reads, writers);
        } else if (node->primitive == PRIMITIVE_INPUT) {
            add_input(wiring, reads, node->attributes.input);
        } else if (node->primitive == PRIMITIVE_VIEW || node->primitive == PRIMITIVE_CONCAT) {
            for (int j = 0; j < node->input_count && count < MOST_SEARCHED; j++) {
                found[count++] = node->inputs[j];
            }
        }
    }
}

static void report_reads(Wiring *wiring, const Reads *reads, tallow_step_info *info) {
    info->parent = wiring->enclosure ? (int64_t)wiring->enclosure->index : -1;
    info->sources = reads->sources.items;
    info->source_count = (size_t)reads->sources.count;
    info->inputs = reads->inputs.items;
    info->input_count = (size_t)reads->inputs.count;
    arena_release(&wiring->scratch);
}

static bool is_in_body(const Step *control, const Step *step) {
    for (int i = 0; i < COUNT_OF(control->bodies); i++) {
        const Plan *body = control->bodies[i];
        uintptr_t offset = body ? (uintptr_t)step - (uintptr_t)body->steps.items : 0;
        if (body && offset / sizeof *step < (size_t)body->steps.count) {
            return true;
        }
    }
    return false;
}

// A step has written output `number` of its own plan.
static void add_result(Wiring *wiring, int number, size_t index, Names *outputs) {
    Arena *arena = wiring->arena;
    if (wiring->enclosure) {
        const Step *control = wiring->enclosure->step;
        number -= control->node->primitive == PRIMITIVE_LOOP; // its body's first is the condition
        if (number >= 0) {
            add_writer(wiring, control, number, index, /*is_control=*/false);
        }
        return;
    }
    const char *name = wiring->variant->lowered->outputs.items[number].name;
    Writers *writers = writers_at(wiring, table_place_name(arena, &wiring->results, name));
    LIST_PUSH(arena, &writers->steps, index);
    if (!wiring->is_staged) {
        LIST_PUSH(arena, outputs, text_format(arena, "%s", name));
    }
}

void wire_step(Wiring *wiring, const Step *step, size_t index, tallow_step_info *info) {
    while (wiring->enclosure && !is_in_body(wiring->enclosure->step, step)) {
        wiring->enclosure = wiring->enclosure->outer;
    }
    Reads reads = {0};
    for (int i = 0; i < step->node->input_count; i++) {
        if (step->inputs[i].buffer) {
            find_writers(wiring, &reads, step->node->inputs[i], step->inputs[i].buffer);
        }
    }
    report_reads(wiring, &reads, info);

    bool is_control = step->bodies[0] != NULL;
    Names outputs = {0};
    for (int i = 0; i < step->node->output_count; i++) {
        const Buffer *buffer = step->outputs[i].buffer;
        add_writer(wiring, step, i, index, is_control);
        if (buffer->kind == BUFFER_OUTPUT) {
            add_result(wiring, buffer->index, index, &outputs);
        }
    }
    info->outputs = outputs.items;
    info->output_count = (size_t)outputs.count;
    if (is_control) {
        Enclosure enclosure = {step, index, wiring->enclosure};
        wiring->enclosure = arena_copy(wiring->arena, &enclosure, sizeof enclosure);
    }
}

void wire_transfer(Wiring *wiring, const Transfer *transfer, size_t index, tallow_step_info *info) {
    Arena *arena = wiring->arena;
    wiring->enclosure = NULL;
    Reads reads = {0};
    if (transfer->is_input) {
        Writers *upload =
            writers_at(wiring, table_place_name(arena, &wiring->uploads, transfer->name));
        LIST_PUSH(arena, &upload->steps, index);
        LIST_PUSH(arena, &reads.inputs, info->nodes[0]);
    } else {
        void **place = table_place_name(arena, &wiring->results, transfer->name);
        add_sources(wiring, &reads, writers_at(wiring, place));
        info->outputs = info->nodes;
        info->output_count = 1;
    }
    report_reads(wiring, &reads, info);
}
