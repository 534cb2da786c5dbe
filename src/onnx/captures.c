// Finds the names that a node's graphs take from the graphs around them.
#include "onnx/reader.h"

typedef struct Search {
    Reader *reader;
    OnnxNode *node;
    Table defined; // in the graph being searched
    Table captured;
} Search;

static void define(Search *search, const char *name) {
    *table_place_name(&search->reader->model->scratch, &search->defined, name) = search;
}

static void use(Search *search, const char *name) {
    if (table_find_name(&search->defined, name)) {
        return;
    }
    void **place = table_place_name(&search->reader->model->scratch, &search->captured, name);
    if (!*place) {
        *place = search;
        LIST_PUSH(search->reader->arena, &search->node->captures, name);
    }
}

// Only among a node's inputs does an empty name mean that there is none.
static void use_if_present(Search *search, const char *name) {
    if (name[0] != '\0') {
        use(search, name);
    }
}

static void for_each_name(Search *search, const OnnxNames *names,
                          void (*visit)(Search *search, const char *name)) {
    for (int i = 0; i < names->count; i++) {
        visit(search, names->items[i]);
    }
}

static void search_graph(Search *search, const OnnxGraph *graph) {
    search->defined = (Table){0};
    for (int i = 0; i < graph->inputs.count; i++) {
        define(search, graph->inputs.items[i].name);
    }
    for (int i = 0; i < graph->initializers.count; i++) {
        define(search, graph->initializers.items[i].name);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        for_each_name(search, &graph->nodes.items[i].outputs, define);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        for_each_name(search, &graph->nodes.items[i].inputs, use_if_present);
        for_each_name(search, &graph->nodes.items[i].captures, use);
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        use(search, graph->outputs.items[i].name);
    }
}

void onnx_find_captures(Reader *reader, OnnxNode *node) {
    Search search = {.reader = reader, .node = node};
    for (int i = 0; i < node->attributes.count; i++) {
        if (node->attributes.items[i].graph) {
            search_graph(&search, node->attributes.items[i].graph);
        }
    }
    arena_release(&reader->model->scratch);
}
