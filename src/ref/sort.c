// Sort. A heap holds the k best elements so far, so finding k of n takes O(n log k).
#include <string.h>

#include "ref/number.h"
#include "ref/primitives.h"

typedef struct Entry {
    uint64_t key;
    int64_t index; // breaks ties, which makes the sort stable
} Entry;

static bool precedes(Entry a, Entry b) {
    return a.key < b.key || (a.key == b.key && a.index < b.index);
}

// Puts `entry` at `hole` or below it, in a heap whose root comes last in the order.
static void sift_down(Entry *heap, int64_t count, int64_t hole, Entry entry) {
    for (int64_t child = 2 * hole + 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && precedes(heap[child], heap[child + 1]);
        if (!precedes(entry, heap[child])) {
            break;
        }
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = entry;
}

static Entry read_entry(RankReader *reader, int64_t index, bool descending) {
    uint64_t rank = rank_reader_get(reader, index);
    return (Entry){descending ? ~rank : rank, index};
}

// Leaves the first `wanted` of a line's `size` elements in `heap`, in order.
static void select_first(Line line, int64_t size, bool descending, int64_t wanted, Entry *heap) {
    RankReader reader;
    reader.line = line;
    reader.size = size;
    for (int64_t i = 0; i < wanted; i++) {
        heap[i] = read_entry(&reader, i, descending);
    }
    for (int64_t i = wanted / 2 - 1; i >= 0 && !element_is_abandoned(i); i--) {
        sift_down(heap, wanted, i, heap[i]);
    }
    for (int64_t i = wanted; i < size && !element_is_abandoned(i); i++) {
        Entry entry = read_entry(&reader, i, descending);
        if (precedes(entry, heap[0])) {
            sift_down(heap, wanted, 0, entry);
        }
    }
    for (int64_t last = wanted - 1; last > 0 && !element_is_abandoned(last); last--) {
        Entry displaced = heap[last];
        heap[last] = heap[0];
        sift_down(heap, last, 0, displaced);
    }
}

size_t ref_sort_scratch(const Call *call) {
    return (size_t)call->outputs[0].sizes[call->node->attributes.sort.axis] * sizeof(Entry);
}

bool ref_sort(const RefJob *job) {
    const Call *call = job->call;
    const Array *x = &call->inputs[0];
    int axis = call->node->attributes.sort.axis;
    int64_t wanted = call->outputs[0].sizes[axis];
    size_t width = dtype_size(x->dtype);
    Entry *sorted = job->scratch;
    for (int64_t i = 0, count = line_count(x, axis); i < count && !turn_is_abandoned(i); i++) {
        Line line = line_along(x, axis, i);
        Line values = line_along(&call->outputs[0], axis, i);
        Line indices = line_along(&call->outputs[1], axis, i);
        select_first(line, x->sizes[axis], call->node->attributes.sort.descending, wanted, sorted);
        for (int64_t j = 0; j < wanted; j++) {
            memcpy(array_at(values.array, line_offset(values, j)),
                   array_at(x, line_offset(line, sorted[j].index)), width);
            ((int64_t *)indices.array->data)[line_offset(indices, j)] = sorted[j].index;
        }
    }
    return true;
}
