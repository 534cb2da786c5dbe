#include "dot.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "describe.h"
#include "model.h"
#include "profile.h"
#include "progress.h"
#include "terminal.h"

enum { MOST_DRAWN_NODES = 8, LONGEST_NAME = 40, LONGEST_TYPE = 80 };

// The slowest box is this orange, and the others are paler in proportion.
#define HEAT_HUE 0.07
#define FULL_HEAT 0.65

typedef struct Drawing {
    const tallow_profile *profile;
    size_t count;
    double seconds;
    double slowest;
    Places inputs;
    Places outputs;
    size_t *boxes; // for each step, the step whose box it is in
} Drawing;

static const tallow_step_info *step_at(const Drawing *drawing, size_t index) {
    return tallow_profile_step(drawing->profile, index);
}

// For a label in DOT's HTML form, which also expands sequences that start with a backslash.
static void print_text(const char *text) {
    char *visible = terminal_escape(text);
    for (const char *next = visible; *next; next++) {
        if (strchr("&<>\"]", *next)) {
            printf("&#%d;", *next);
        } else {
            printf("%s%c", *next == '\\' ? "\\" : "", *next);
        }
    }
    free(visible);
}

static void print_shortened(const char *text, size_t longest) {
    char *shortened = text_shortened(text, longest);
    print_text(shortened);
    free(shortened);
}

// Exporters name a node by its path of modules, whose end says the most.
static void print_name(const char *name) {
    size_t length = strlen(name);
    if (length > LONGEST_NAME) {
        name += length - LONGEST_NAME;
        while (continues_character(*name)) {
            name++;
        }
        fputs("...", stdout);
    }
    print_text(name);
}

// Graphviz refuses an element with no text, so each has a space.
static void print_value(const char *role, size_t index, const char *name, char *type) {
    printf("  %s%zu [shape=oval, fillcolor=\"#dbe9f6\", label=<<b> ", role, index);
    print_name(name);
    fputs(" </b><br/>", stdout);
    print_shortened(type, LONGEST_TYPE);
    puts(">];");
    free(type);
}

static void print_nodes(const Drawing *drawing, size_t first, size_t last) {
    size_t count = 0;
    for (size_t i = first; i <= last; i++) {
        const tallow_step_info *step = step_at(drawing, i);
        for (size_t j = 0; j < step->node_count; j++) {
            if (count++ < MOST_DRAWN_NODES) {
                print_name(step->ops[j]);
                fputs("<font color=\"#555555\">  ", stdout);
                print_name(step->nodes[j]);
                fputs("</font><br/>", stdout);
            }
        }
    }
    if (count > MOST_DRAWN_NODES) {
        printf("and %zu more<br/>", count - MOST_DRAWN_NODES);
    }
}

static void print_box(const Drawing *drawing, size_t index) {
    const tallow_step_info *step = step_at(drawing, index);
    size_t first = index;
    while (first > 0 && drawing->boxes[first - 1] == index) {
        first--;
    }
    double heat = drawing->slowest > 0 ? step->seconds / drawing->slowest : 0;
    printf("  step%zu [fillcolor=\"%.2f %.3f 1\", label=<<b> ", index, HEAT_HUE, heat * FULL_HEAT);
    print_text(step->kernel);
    fputs(" </b><br/>", stdout);
    print_nodes(drawing, first, index);
    print_text(step->shape);
    if (step->seconds > 0) {
        printf("<br/>%.3g ms, %.1f%% on ", step->seconds * MILLISECONDS,
               step->seconds / drawing->seconds * PERCENT);
        print_text(step->device);
    }
    if (step->calls > 1) {
        printf("<br/>%" PRId64 " calls", step->calls);
    }
    puts(">];");
}

// The steps of an If or a Loop follow it, and share a frame with it.
static void print_boxes(const Drawing *drawing) {
    int64_t open = -1;
    for (size_t i = 0; i <= drawing->count; i++) {
        int64_t parent = i < drawing->count ? step_at(drawing, i)->parent : -1;
        for (; open != parent; open = step_at(drawing, (size_t)open)->parent) {
            puts("  }");
        }
        if (i + 1 < drawing->count && step_at(drawing, i + 1)->parent == (int64_t)i) {
            printf("  subgraph cluster%zu {\n  label=\"\"; style=\"dashed,rounded\";\n", i);
            open = (int64_t)i;
        }
        if (i < drawing->count && drawing->boxes[i] == i) {
            print_box(drawing, i);
        }
    }
}

static void print_edges(const Drawing *drawing, size_t index) {
    const tallow_step_info *step = step_at(drawing, index);
    size_t box = drawing->boxes[index];
    for (size_t i = 0; i < step->input_count; i++) {
        printf("  input%" PRId64 " -> step%zu;\n", places_find(&drawing->inputs, step->inputs[i]),
               box);
    }
    for (size_t i = 0; i < step->source_count; i++) {
        if (drawing->boxes[step->sources[i]] != box) {
            printf("  step%zu -> step%zu;\n", drawing->boxes[step->sources[i]], box);
        }
    }
    for (size_t i = 0; i < step->output_count; i++) {
        printf("  step%zu -> output%" PRId64 ";\n", box,
               places_find(&drawing->outputs, step->outputs[i]));
    }
}

static void print_interface(const tallow_session *session, const Inputs *inputs) {
    Values declared = declared_inputs(tallow_session_about(session));
    for (size_t i = 0; i < declared.count; i++) {
        const tallow_value_info *input = &declared.items[i];
        const tallow_tensor *tensor = inputs_find(inputs, input->name);
        if (tensor || input->optional) {
            print_value("input", i, input->name,
                        tensor ? describe_tensor(tensor) : describe_value(input));
        }
    }
    for (size_t i = 0; i < tallow_session_output_count(session); i++) {
        const tallow_value_info *output = tallow_session_output(session, i);
        print_value("output", i, output->name, describe_value(output));
    }
}

void dot_print(const tallow_session *session, const Inputs *inputs, const tallow_profile *profile) {
    const tallow_about *about = tallow_session_about(session);
    Drawing drawing = {.profile = profile,
                       .count = tallow_profile_step_count(profile),
                       .seconds = profile_seconds(profile),
                       .inputs = values_places(declared_inputs(about)),
                       .outputs = values_places(declared_outputs(about))};
    drawing.boxes = allocate(drawing.count, sizeof *drawing.boxes);
    for (size_t i = drawing.count; i-- > 0;) {
        bool joins_next = step_at(&drawing, i)->deferred && i + 1 < drawing.count;
        drawing.boxes[i] = joins_next ? drawing.boxes[i + 1] : i;
        drawing.slowest = fmax(drawing.slowest, step_at(&drawing, i)->seconds);
    }
    progress_hide();
    printf("strict digraph plan {\n"
           "  graph [fontname=Helvetica, ranksep=0.3, labelloc=t, label=\"%zu steps, %.3f ms\"];\n"
           "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"filled,rounded\"];\n",
           drawing.count, drawing.seconds * MILLISECONDS);
    print_interface(session, inputs);
    print_boxes(&drawing);
    for (size_t i = 0; i < drawing.count; i++) {
        print_edges(&drawing, i);
    }
    puts("}");
    places_release(&drawing.inputs);
    places_release(&drawing.outputs);
    free(drawing.boxes);
}
