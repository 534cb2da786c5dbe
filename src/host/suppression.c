#include "host/suppression.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/allowance.h"
#include "base/memory.h"

typedef struct Candidate {
    float score;
    int64_t box;
} Candidate;

typedef struct Selection {
    int64_t image;
    int64_t class_index;
    int64_t box;
} Selection;

typedef struct Rules {
    int64_t box_count;
    int64_t limit;
    float max_overlap;
    const float *min_score; // or NULL
} Rules;

static int best_first(const void *left, const void *right) {
    const Candidate *a = left;
    const Candidate *b = right;
    if (a->score != b->score) {
        return a->score > b->score ? -1 : 1;
    }
    return (a->box > b->box) - (a->box < b->box);
}

// The length that two boxes share along one of the two axes.
static float shared_length(const float *a, const float *b, int axis) {
    float low = fmaxf(fminf(a[axis], a[axis + 2]), fminf(b[axis], b[axis + 2]));
    float high = fminf(fmaxf(a[axis], a[axis + 2]), fmaxf(b[axis], b[axis + 2]));
    return fmaxf(high - low, 0);
}

static float shared_area(const float *a, const float *b) {
    return shared_length(a, b, 0) * shared_length(a, b, 1);
}

static bool overlaps(const float *a, const float *b, float max_overlap) {
    float shared = shared_area(a, b);
    return shared > 0 && shared / (shared_area(a, a) + shared_area(b, b) - shared) > max_overlap;
}

// Leaves the boxes that are kept at the front of `candidates`, and returns how many they are.
static int64_t select_boxes(const Rules *rules, const float *boxes, const float *scores,
                            Candidate *candidates) {
    int64_t count = 0;
    for (int64_t box = 0; box < rules->box_count; box++) {
        if (rules->min_score ? scores[box] > *rules->min_score : !isnan(scores[box])) {
            candidates[count++] = (Candidate){scores[box], box};
        }
    }
    qsort(candidates, (size_t)count, sizeof *candidates, best_first);
    int64_t kept = 0;
    for (int64_t i = 0; i < count && kept < rules->limit && !turn_is_abandoned(i); i++) {
        const float *box = boxes + candidates[i].box * BOX_COORDINATES;
        int64_t rival = 0;
        while (rival < kept && !overlaps(box, boxes + candidates[rival].box * BOX_COORDINATES,
                                         rules->max_overlap)) {
            rival++;
        }
        if (rival == kept) {
            candidates[kept++] = candidates[i];
        }
    }
    return kept;
}

static int64_t select_all(const Call *call, const Rules *rules, Candidate *candidates,
                          Selection *selections) {
    const Array *scores = &call->inputs[SUPPRESSION_SCORES];
    int64_t classes = scores->sizes[1];
    int64_t total = 0;
    for (int64_t row = 0; rules->limit > 0 && row < array_span(scores, 0, 2); row++) {
        int64_t image = row / classes;
        const float *boxes =
            array_at(&call->inputs[SUPPRESSION_BOXES], image * rules->box_count * BOX_COORDINATES);
        int64_t kept =
            select_boxes(rules, boxes, array_at(scores, row * rules->box_count), candidates);
        for (int64_t i = 0; i < kept; i++) {
            selections[total++] = (Selection){image, row % classes, candidates[i].box};
        }
    }
    return total;
}

bool host_suppress_non_maxima(const Call *call, Error *error) {
    const Array *scores = &call->inputs[SUPPRESSION_SCORES];
    int64_t limit = *(const int64_t *)call->inputs[SUPPRESSION_LIMIT].data;
    Rules rules = {
        .box_count = scores->sizes[2],
        .limit = max_i64(min_i64(limit, scores->sizes[2]), 0),
        .max_overlap = *(const float *)call->inputs[SUPPRESSION_MAX_OVERLAP].data,
        .min_score = call->inputs[SUPPRESSION_MIN_SCORE].data,
    };
    size_t room = (size_t)(array_span(scores, 0, 2) * rules.limit);
    size_t size =
        room * sizeof(Selection) + (room ? (size_t)rules.box_count * sizeof(Candidate) : 0);
    Selection *selections = memory_allocate(size);
    if (!selections) {
        return memory_fail(size, error);
    }
    int64_t total = select_all(call, &rules, (Candidate *)(selections + room), selections);
    bool done = call_allocate(call, 0, (int64_t[]){total, SELECTION_COORDINATES}, error);
    if (done && total > 0) {
        memcpy(call->outputs[0].data, selections, (size_t)total * sizeof(Selection));
    }
    memory_free(selections);
    return done;
}
