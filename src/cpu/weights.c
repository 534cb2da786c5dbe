// Packs weights: constants once for the session, and others in each run.
#include <string.h>

#include "cpu/narrow_weights.h"

// Enough for a task to read whole cache lines and pages, and little enough to share out.
enum { FLOATS_PER_TASK = 64 << 10, FEWEST_NEIGHBOURS = 8 };

int64_t weights_strips(const Kernels *kernels, const WeightLayout *layout) {
    return ceil_div(layout->columns, kernels->lanes);
}

int64_t weights_strip_size(const Kernels *kernels, const WeightLayout *layout) {
    return layout->taps * layout->depth * kernels->lanes;
}

size_t weights_packed_bytes(const Kernels *kernels, const Weights *weights) {
    return (size_t)(weights->groups * weights_strips(kernels, &weights->layout) *
                    weights_strip_size(kernels, &weights->layout)) *
           sizeof(float);
}

typedef struct PackJob {
    const Kernels *kernels;
    const Weights *whole;
    float *packed; // the whole
    bool measures; // for pairing
    // The columns that are being read: all, or a part of one group.
    const Weights *weights;
    const char *from;
    int64_t first_strip;
    int64_t tasks_per_group;
    int64_t first_task;
    Range depth;
} PackJob;

static void pack_task(void *context, int64_t index, int seat) {
    (void)seat;
    const PackJob *job = context;
    const WeightLayout *layout = &job->weights->layout;
    index += job->first_task;
    int64_t group = index / job->tasks_per_group;
    int64_t strips = weights_strips(job->kernels, layout);
    Range part = range_piece(strips, job->tasks_per_group, index % job->tasks_per_group);
    const char *from = job->from + group * job->weights->group_stride * (int64_t)sizeof(float);
    int64_t offset =
        (job->first_strip + group * strips + part.first) * weights_strip_size(job->kernels, layout);
    job->kernels->pack(layout, from, part, job->depth, job->packed + offset);
    if (job->measures && job->depth.end == layout->depth) {
        int64_t first = job->first_strip + group * strips;
        Range measured = {first + part.first, first + part.end};
        pairing_measure(job->kernels, job->whole, job->packed, measured);
        pairing_screen(job->kernels, job->whole, job->packed, measured);
    }
}

// `blob` is the one that is being read, if the weights are constant.
static void pack(const CpuDevice *cpu, PackJob job, Blob *blob) {
    const Weights *weights = job.weights;
    const WeightLayout *layout = &weights->layout;
    int64_t strip_size = weights_strip_size(cpu->kernels, layout);
    if (strip_size == 0) {
        return;
    }
    int64_t strips_per_task =
        max_i64(FLOATS_PER_TASK / strip_size, layout->column_stride == 1 ? FEWEST_NEIGHBOURS : 1);
    int64_t tasks = ceil_div(weights_strips(cpu->kernels, layout), strips_per_task);
    job.tasks_per_group = tasks;
    job.depth = (Range){0, layout->depth};
    tasks *= weights->groups;
    int64_t bytes = (int64_t)weights_packed_bytes(cpu->kernels, weights);
    int threads = cpu_threads_for(cpu, (double)bytes / (2 * sizeof(float)));

    // Each round reads its own part of the file: some rows if columns are neighbours, else some
    // columns.
    bool by_rows = layout->column_stride == 1;
    int64_t most_rounds = by_rows ? layout->depth : ceil_div(tasks, 2L * threads);
    int64_t rounds = blob ? min_i64(ceil_div(bytes, BYTES_HELD_TWICE), most_rounds) : 1;
    for (int64_t round = 0; round < rounds; round++) {
        Range some = {0, tasks};
        if (by_rows) {
            job.depth = range_piece(layout->depth, rounds, round);
        } else {
            some = range_piece(tasks, rounds, round);
        }
        job.first_task = some.first;
        pool_run(threads, some.end - some.first, pack_task, &job);
        if (blob) {
            blob_done_reading(blob);
        }
    }
}

void weights_pack(const CpuDevice *cpu, const Weights *weights, const void *from, float *packed) {
    PackJob job = {.kernels = cpu->kernels, .weights = weights, .from = from};
    job.packed = packed;
    pack(cpu, job, NULL);
}

static int64_t strip_stride(const Launch *launch, const Weights *weights) {
    const Kernels *kernels = launch_cpu(launch)->kernels;
    const NarrowProduct *narrow = narrow_weights(launch->step);
    return narrow ? narrow_strip_size(kernels, narrow)
                  : weights_strip_size(kernels, &weights->layout);
}

static int64_t all_strips(const Launch *launch, const Weights *weights) {
    return weights->groups * weights_strips(launch_cpu(launch)->kernels, &weights->layout);
}

size_t weights_scratch_size(const Launch *launch, const Weights *weights) {
    size_t floats = (size_t)(all_strips(launch, weights) * strip_stride(launch, weights));
    return weights_ready(launch->step) ? 0 : floats * sizeof(float) + CACHE_LINE;
}

Rows weights_for_run(const Launch *launch, const Weights *weights) {
    const Step *step = launch->step;
    const CpuDevice *cpu = launch_cpu(launch);
    if (narrow_weights(step)) {
        narrow_widen(cpu, narrow_weights(step), all_strips(launch, weights), launch->scratch);
    } else if (!step->data) {
        weights_pack(cpu, weights, launch->call.inputs[1].data, launch->scratch);
    }
    const float *ready = weights_ready(step);
    return (Rows){ready ? ready : launch->scratch, strip_stride(launch, weights)};
}

void weights_restore_strip(const WeightsKey *key, int64_t group, int64_t strip, const float *packed,
                           void *bytes) {
    const WeightLayout *layout = &key->weights.layout;
    int64_t first = strip * key->lanes;
    int64_t sizes[] = {min_i64(key->lanes, layout->columns - first), layout->taps, layout->depth};
    Array to = array_dense(TALLOW_FLOAT32, COUNT_OF(sizes), sizes, bytes);
    Array from = to;
    const int64_t packed_strides[] = {1, layout->depth * key->lanes, key->lanes};
    const int64_t strides[] = {layout->column_stride, layout->tap_stride, layout->depth_stride};
    memcpy(from.strides, packed_strides, sizeof packed_strides);
    memcpy(to.strides, strides, sizeof strides);
    from.data = (void *)packed;
    to.data = array_at(&to, group * key->weights.group_stride + first * layout->column_stride);
    array_copy(&from, &to);
}

static bool restore(const BlobForm *form, void *bytes, Error *error) {
    (void)error;
    const WeightsKey *key = form->key;
    const WeightLayout *layout = &key->weights.layout;
    const float *packed = form->data;
    for (int64_t group = 0; group < key->weights.groups; group++) {
        for (int64_t strip = 0; strip * key->lanes < layout->columns; strip++) {
            weights_restore_strip(key, group, strip, packed, bytes);
            packed += layout->taps * layout->depth * key->lanes;
        }
    }
    return true;
}

bool weights_cover(const WeightsKey *key, const Blob *blob) {
    const WeightLayout *layout = &key->weights.layout;
    const Array view = {NULL,
                        TALLOW_FLOAT32,
                        4,
                        {key->weights.groups, layout->columns, layout->taps, layout->depth},
                        {key->weights.group_stride, layout->column_stride, layout->tap_stride,
                         layout->depth_stride}};
    return key->offset == 0 && array_covers(&view, blob_size(blob));
}

// Whether the weights are one matrix over all of a joined blob, each of whose parts is some whole
// strips of it.
static bool has_parts_in_strips(const WeightsKey *key, const Blob *blob) {
    const BlobJoin *join = blob_parts(blob);
    const WeightLayout *layout = &key->weights.layout;
    bool has = join && weights_cover(key, blob) && key->weights.groups == 1 && layout->taps == 1 &&
               (layout->column_stride == 1 ? join->rows == layout->depth : join->rows == 1);
    for (int i = 0; has && i < join->count; i++) {
        has =
            blob_size(join->parts[i]) % ((size_t)(layout->depth * key->lanes) * sizeof(float)) == 0;
    }
    return has;
}

// Saves putting the joined blob together first.
static void pack_parts(const CpuDevice *cpu, PackJob job, const BlobJoin *join) {
    Weights weights = *job.whole;
    WeightLayout *layout = &weights.layout;
    job.weights = &weights;
    for (int i = 0; i < join->count; i++) {
        layout->columns = (int64_t)(blob_size(join->parts[i]) / sizeof(float)) / layout->depth;
        layout->depth_stride = layout->column_stride == 1 ? layout->columns : 1;
        job.from = blob_bytes(join->parts[i]);
        pack(cpu, job, join->parts[i]);
        job.first_strip += weights_strips(cpu->kernels, layout);
    }
}

static BlobForm *make_form(const CpuDevice *cpu, const WeightsKey *key, Blob *blob) {
    const Weights *weights = &key->weights;
    size_t pairing = pairing_bytes(cpu, weights);
    PackJob job = {
        .kernels = cpu->kernels, .whole = weights, .measures = pairing > 0, .weights = weights};
    const BlobJoin *join = has_parts_in_strips(key, blob) ? blob_parts(blob) : NULL;
    // Getting bytes can fail, which must not leave a form unfilled.
    for (int i = 0; join && i < join->count; i++) {
        blob_bytes(join->parts[i]);
    }
    if (!join) {
        job.from = (const char *)blob_bytes(blob) + key->offset * (int64_t)sizeof(float);
    }
    size_t size = weights_packed_bytes(cpu->kernels, weights) + pairing;
    BlobForm *form = blob_add_form(blob, key, sizeof *key, size, NULL);
    job.packed = form->data;
    if (join) {
        pack_parts(cpu, job, join);
    } else {
        pack(cpu, job, blob);
    }
    if (job.measures) {
        pairing_conclude(cpu->kernels, weights, job.packed, true);
    }
    form->restore = weights_cover(key, blob) ? restore : NULL;
    return form;
}

bool weights_key(const CpuDevice *cpu, const Step *step, WeightsFunction *describe,
                 WeightsKey *key) {
    const Operand *operand = &step->inputs[1];
    Array array = {.dtype = TALLOW_FLOAT32};
    if (!operand->blob || !layout_is_constant(&operand->layout, &array, &key->offset) ||
        array_count(&array) == 0) {
        return false;
    }
    key->weights = describe(cpu->kernels, step->node, &array);
    key->lanes = cpu->kernels->lanes;
    return true;
}

void weights_prepare(const CpuDevice *cpu, Step *step, WeightsFunction *describe) {
    const Operand *operand = &step->inputs[1];
    WeightsKey key = {0};
    if (!weights_key(cpu, step, describe, &key)) {
        return;
    }
    BlobForm *form = blob_find_form(operand->blob, &key, sizeof key);
    if (!form) {
        form = make_form(cpu, &key, operand->blob);
    }
    step->data = form->data;
    step->packed = 1U << 1;
}
