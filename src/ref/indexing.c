// Gather, scatter and compact.
//
// A gather or scatter pairs a `table` [outer..., indexed axes..., inner...] with a `list`
// [outer..., the indices' shape..., inner...], and moves blocks of the inner axes between them.
// Indices are checked and turned into offsets a chunk at a time.

#include <string.h>

#include "ref/number.h"
#include "ref/primitives.h"

// A chunk has so many entries, or fewer if they would move more than so many elements.
enum { CHUNK = 512, CHUNK_ELEMENTS = 1 << 25 };
enum { TABLE, ENTRIES };

typedef struct Indexing {
    const Node *node;
    const Array *table;
    int axis;
    int index_count;
    int64_t chunk_entries;
    Array walk[MAX_RANK + 1]; // the indices, then the list's axes of their shape
    Array outer[2];           // by TABLE and ENTRIES
    Array inner[2];
    int64_t dense_block_size; // in bytes; 0 if the blocks are not dense
} Indexing;

// Some neighbouring entries of the list, and the table's blocks that they stand for.
typedef struct Chunk {
    int64_t count;
    int64_t list_offset;
    int64_t list_stride;
    int64_t common_offset; // in the table, from indices that are the same for all the entries
    int64_t table_offsets[CHUNK];
} Chunk;

static void prepare(Indexing *indexing, const Array *list, const Array *indices) {
    const Array *table = indexing->table;
    int axis = indexing->axis;
    int count = indexing->index_count;
    int list_end = axis + indices[0].rank;
    memcpy(indexing->walk, indices, (size_t)count * sizeof(Array));
    indexing->walk[count] = array_axes(list, axis, list_end);
    array_coalesce(indexing->walk, count + 1);
    indexing->outer[TABLE] = array_axes(table, 0, axis);
    indexing->outer[ENTRIES] = array_axes(list, 0, axis);
    array_coalesce(indexing->outer, 2);
    Array *inner = indexing->inner;
    inner[TABLE] = array_axes(table, axis + count, table->rank);
    inner[ENTRIES] = array_axes(list, list_end, list->rank);
    array_coalesce(inner, 2);
    bool is_dense = array_is_dense(&inner[TABLE]) && array_is_dense(&inner[ENTRIES]);
    indexing->dense_block_size =
        is_dense ? array_count(inner) * (int64_t)dtype_size(table->dtype) : 0;
}

// Adds the offsets along `axis`. Inlined for each type of index, and `step` is from one to the
// next.
ALWAYS_INLINE bool add_offsets(tallow_dtype dtype, const void *indices, int64_t step,
                               const Array *table, int axis, int64_t *offsets, int64_t count,
                               Error *error) {
    const int64_t size = table->sizes[axis];
    const int64_t stride = table->strides[axis];
    for (int64_t i = 0; i < count; i++) {
        int64_t index = dtype == TALLOW_INT32 ? ((const int32_t *)indices)[i * step]
                                              : ((const int64_t *)indices)[i * step];
        int64_t from_start = index < 0 ? index + size : index;
        if ((uint64_t)from_start >= (uint64_t)size) {
            return fail_index(index, axis, size, error);
        }
        offsets[i] += from_start * stride;
    }
    return true;
}

// Fills `chunk` from entry `start` of the list, up to the end of that row at most.
static bool read_chunk(const Indexing *indexing, int64_t start, Chunk *chunk, Error *error) {
    const Array *table = indexing->table;
    const Array *list = &indexing->walk[indexing->index_count];
    int last = list->rank - 1;
    chunk->count = min_i64(indexing->chunk_entries, list->sizes[last] - start % list->sizes[last]);
    chunk->list_offset = array_offset(list, 0, list->rank, start);
    chunk->list_stride = list->strides[last];
    chunk->common_offset = 0;
    memset(chunk->table_offsets, 0, (size_t)chunk->count * sizeof(int64_t));
    for (int j = 0; j < indexing->index_count; j++) {
        const Array *indices = &indexing->walk[j];
        int axis = indexing->axis + j;
        const void *first = array_at(indices, array_offset(indices, 0, indices->rank, start));
        int64_t step = indices->strides[last];
        int64_t *offsets = step == 0 ? &chunk->common_offset : chunk->table_offsets;
        int64_t count = step == 0 ? 1 : chunk->count;
        if (!(indices->dtype == TALLOW_INT32
                  ? add_offsets(TALLOW_INT32, first, step, table, axis, offsets, count, error)
                  : add_offsets(TALLOW_INT64, first, step, table, axis, offsets, count, error))) {
            return false;
        }
    }
    return true;
}

// Inlined for each small size, so that memcpy of an element is one move.
ALWAYS_INLINE void move_dense(int64_t size, const Indexing *indexing, const Chunk *chunk,
                              char *table, char *list) {
    int64_t width = (int64_t)dtype_size(indexing->table->dtype);
    bool gathers = indexing->node->primitive == PRIMITIVE_GATHER;
    int64_t list_step = chunk->list_stride * width;
    const int64_t count = chunk->count;
    if (gathers) {
        for (int64_t i = 0; i < count; i++) {
            memcpy(list + i * list_step, table + chunk->table_offsets[i] * width, (size_t)size);
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        memcpy(table + chunk->table_offsets[i] * width, list + i * list_step, (size_t)size);
    }
}

static void combine(ScalarOp op, const Array *updates, const Array *block) {
    for (int64_t i = 0, count = array_count(block); i < count; i++) {
        int64_t offset = array_offset(block, 0, block->rank, i);
        Scalar update = number_read(updates, array_offset(updates, 0, updates->rank, i));
        number_write(block, offset,
                     number_apply(op, block->dtype, number_read(block, offset), update));
    }
}

static bool combines(const Node *node) {
    return node->primitive == PRIMITIVE_SCATTER && node->attributes.scatter.combines;
}

static void move_strided(const Indexing *indexing, const Chunk *chunk, char *table, char *list) {
    int64_t width = (int64_t)dtype_size(indexing->table->dtype);
    Array block = indexing->inner[TABLE];
    Array entry = indexing->inner[ENTRIES];
    for (int64_t i = 0; i < chunk->count; i++) {
        block.data = table + chunk->table_offsets[i] * width;
        entry.data = list + i * chunk->list_stride * width;
        if (indexing->node->primitive == PRIMITIVE_GATHER) {
            array_copy(&block, &entry);
        } else if (combines(indexing->node)) {
            combine(indexing->node->attributes.scatter.op, &entry, &block);
        } else {
            array_copy(&entry, &block);
        }
    }
}

static void move_blocks(const Indexing *indexing, const Chunk *chunk, char *table, char *list) {
    switch (combines(indexing->node) ? 0 : indexing->dense_block_size) {
    case 0:
        move_strided(indexing, chunk, table, list);
        break;
    case sizeof(uint8_t):
        move_dense(sizeof(uint8_t), indexing, chunk, table, list);
        break;
    case sizeof(uint16_t):
        move_dense(sizeof(uint16_t), indexing, chunk, table, list);
        break;
    case sizeof(uint32_t):
        move_dense(sizeof(uint32_t), indexing, chunk, table, list);
        break;
    case sizeof(uint64_t):
        move_dense(sizeof(uint64_t), indexing, chunk, table, list);
        break;
    default:
        move_dense(indexing->dense_block_size, indexing, chunk, table, list);
        break;
    }
}

// The operands from `first_index` on are the indices.
static bool move(const RefJob *job, const Array *table, const Array *list, int axis,
                 int first_index) {
    const Node *node = job->call->node;
    Indexing indexing;
    indexing.node = node;
    indexing.table = table;
    indexing.axis = axis;
    indexing.index_count = node->input_count - first_index;
    prepare(&indexing, list, &job->call->inputs[first_index]);

    const Array *tables = &indexing.outer[TABLE];
    const Array *lists = &indexing.outer[ENTRIES];
    int64_t outer_count = array_count(list) > 0 ? array_count(lists) : 0;
    int64_t entry_count = array_count(&indexing.walk[0]);
    int64_t entry_size = max_i64(outer_count * array_count(indexing.inner), 1);
    indexing.chunk_entries = min_i64(CHUNK, ceil_div(CHUNK_ELEMENTS, entry_size));
    Chunk chunk;
    for (int64_t start = 0; start < entry_count && (start == 0 || !work_is_abandoned());
         start += chunk.count) {
        if (!read_chunk(&indexing, start, &chunk, job->error)) {
            return false;
        }
        for (int64_t i = 0; i < outer_count; i++) {
            int64_t list_offset = array_offset(lists, 0, lists->rank, i) + chunk.list_offset;
            int64_t table_offset = array_offset(tables, 0, tables->rank, i) + chunk.common_offset;
            move_blocks(&indexing, &chunk, array_at(table, table_offset),
                        array_at(list, list_offset));
        }
    }
    return true;
}

bool ref_gather(const RefJob *job) {
    const Call *call = job->call;
    return move(job, &call->inputs[0], &call->outputs[0], call->node->attributes.axis, 1);
}

bool ref_scatter(const RefJob *job) {
    const Call *call = job->call;
    array_copy(&call->inputs[0], &call->outputs[0]);
    return move(job, &call->outputs[0], &call->inputs[1], call->node->attributes.scatter.axis, 2);
}

bool ref_compact(const RefJob *job) {
    const Array *mask = &job->call->inputs[0];
    const Array *places = &job->call->outputs[0];
    int64_t count = 0;
    for (int64_t i = 0; i < mask->sizes[0]; i++) {
        ((int64_t *)places->data)[i * places->strides[0]] = 0;
        if (((const uint8_t *)mask->data)[i * mask->strides[0]] != 0) {
            ((int64_t *)places->data)[count * places->strides[0]] = i;
            count++;
        }
    }
    *(int64_t *)job->call->outputs[1].data = count;
    return true;
}
