// Finds the steps whose results depend only on sizes and constants, such as masks, positions and
// the tables of a resize. They run once for each binding, and their results keep their memory.
#include "plan/planner.h"

// A concatenation can be found to vary after a part of it has been read, so marking is repeated.
enum { MOST_ROUNDS = 4 };

// Those left out can meet bad data, which a device may report only later, or may be joined. A map
// may be joined too, so a kernel that takes one over must first ask whether it lasts.
static bool can_last(const Step *step) {
    switch (step->node->primitive) {
    case PRIMITIVE_DIMS:
    case PRIMITIVE_IOTA:
    case PRIMITIVE_CONCAT:
    case PRIMITIVE_PAD:
    case PRIMITIVE_MAP:
    case PRIMITIVE_REDUCE:
    case PRIMITIVE_SCAN:
    case PRIMITIVE_MATMUL:
        return true;
    default:
        return false;
    }
}

static bool is_steady(const Segment *segment, const Buffer *buffer) {
    return !buffer || buffer->kind == BUFFER_CONSTANT ||
           (buffer->kind == BUFFER_TEMPORARY && !buffer->varies &&
            buffer->first_step >= segment->first_step);
}

// Returns whether anything was found to vary that a step had already relied on.
static bool mark_round(Plan *plan, const Segment *segment) {
    bool revised = false;
    for (int i = segment->first_step; i < segment->end_step; i++) {
        Step *step = &plan->steps.items[i];
        step->lasts = can_last(step);
        for (int j = 0; j < step->node->input_count; j++) {
            step->lasts = step->lasts && is_steady(segment, step->inputs[j].buffer);
        }
        for (int j = 0; j < step->node->output_count; j++) {
            step->lasts = step->lasts && is_steady(segment, step->outputs[j].buffer);
        }
        for (int j = 0; !step->lasts && j < step->node->output_count; j++) {
            Buffer *buffer = step->outputs[j].buffer;
            revised |= !buffer->varies && buffer->first_step < i;
            buffer->varies = true;
        }
    }
    return revised;
}

void planner_find_lasting(Plan *plan, const Segment *segment) {
    bool revised = true;
    for (int round = 0; revised && round < MOST_ROUNDS; round++) {
        revised = mark_round(plan, segment);
    }
    for (int i = segment->first_step; i < segment->end_step; i++) {
        Step *step = &plan->steps.items[i];
        step->lasts = step->lasts && !revised;
        for (int j = 0; !step->lasts && !revised && j < step->node->input_count; j++) {
            Buffer *buffer = step->inputs[j].buffer;
            if (buffer && !buffer->varies) {
                buffer->is_kept = true;
            }
        }
    }
    for (int i = 0; i < segment->buffers.count; i++) {
        Buffer *buffer = segment->buffers.items[i];
        buffer->is_kept |= !buffer->varies && buffer->last_step >= segment->end_step;
    }
}
