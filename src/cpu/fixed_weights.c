// Decides which constant weights are rounded to 16 bits, and rounds them.
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "cpu/fixed.h"

enum {
    // Below these, rounding the inputs and scaling the sums cost what the products save.
    FEWEST_TERMS = 16,
    FEWEST_WINOGRAD_CHANNELS = 48,
    FEWEST_VECTORS = 96,
    FEWEST_WINDOW_TERMS = 48,
    FEWEST_WINDOW_VECTORS = 256,
    // Columns are cut into slices whatever the threads, so that sums over them keep their order.
    MOST_SLICES = 8,
    SLICE_FLOATS = 64 << 10,
};

// Its size tells it from the key of a packed form.
typedef struct FixedKey {
    WeightsKey source;
    const FixedKernels *kernels;
    int64_t has_points; // not a bool, which would leave padding
} FixedKey;

typedef struct Job {
    const Kernels *kernels;
    const FixedKernels *fixed_kernels;
    const WeightLayout *layout;
    const char *from;
    FixedWeights *fixed;
    int64_t terms;
    int64_t strips;
    int64_t strips_at_once;
    int64_t slices;
    bool rounds; // else it weighs the terms
    float *inverses;
    float *totals; // for each slice, a sum for each term
    Seats seats;
    atomic_bool refused;
} Job;

static void round_strip(Job *job, int64_t strip, float *packed, float *sums) {
    const FixedWeights *fixed = job->fixed;
    int32_t *to = (int32_t *)fixed->strips + strip * fixed->strip_stride;
    if (!job->fixed_kernels->round_strip(fixed, job->inverses, packed, sums, to)) {
        atomic_store(&job->refused, true);
        return;
    }
    int64_t depth = job->layout->depth;
    int64_t chunks = fixed->point_scales ? fixed_chunk_count(depth) : 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        int64_t offset = (strip * chunks + chunk) * FIXED_POINTS * job->kernels->lanes;
        job->fixed_kernels->scale_points(fixed, strip, fixed_chunk(depth, chunk),
                                         (float *)fixed->point_scales + offset);
    }
}

static void slice_task(void *context, int64_t slice, int seat) {
    Job *job = context;
    int64_t strip_size = weights_strip_size(job->kernels, job->layout);
    float *sums = seat_scratch(job->seats, seat);
    float *packed = sums + strip_size;
    memset(sums, 0, (size_t)strip_size * sizeof(float));
    Range strips = range_piece(job->strips, job->slices, slice);
    for (int64_t first = strips.first; first < strips.end; first += job->strips_at_once) {
        Range some = {first, min_i64(first + job->strips_at_once, strips.end)};
        job->kernels->pack(job->layout, job->from, some, (Range){0, job->layout->depth}, packed);
        for (int64_t strip = some.first; strip < some.end; strip++) {
            if (job->rounds) {
                round_strip(job, strip, packed + (strip - first) * strip_size, sums);
            } else {
                job->fixed_kernels->weigh(packed + (strip - first) * strip_size, job->terms, sums);
            }
        }
    }
    job->fixed_kernels->totals(sums, job->terms, job->totals + slice * job->terms);
}

static float total_of(const Job *job, int64_t term) {
    float total = 0;
    for (int64_t slice = 0; slice < job->slices; slice++) {
        total += job->totals[slice * job->terms + term];
    }
    return total;
}

// All taps of a channel share one balance, so that it commutes with Winograd's transforms.
static void find_balance(const Job *job, float *balance) {
    const WeightLayout *layout = job->layout;
    for (int64_t channel = 0; channel < layout->depth; channel++) {
        float total = 0;
        for (int64_t term = channel; term < job->terms; term += layout->depth) {
            total += total_of(job, term);
        }
        float mean = fmaxf(total / (float)(layout->taps * layout->columns), LEAST_BALANCE);
        for (int64_t term = channel; term < job->terms; term += layout->depth) {
            balance[term] = mean;
            job->inverses[term] = 1 / mean;
        }
    }
}

// False if the weights must stay floats.
static bool weigh_and_round(Job *job, int threads) {
    pool_run(threads, job->slices, slice_task, job);
    find_balance(job, (float *)job->fixed->balance);
    job->rounds = true;
    pool_run(threads, job->slices, slice_task, job);
    bool sound = !atomic_load(&job->refused);
    for (int64_t term = 0; sound && term < job->terms; term++) {
        sound = total_of(job, term) <= 0;
    }
    return sound;
}

// Without memory, the blob's newest form is withdrawn: it must not pass for a refusal.
static bool fill(const CpuDevice *cpu, const WeightLayout *layout, Blob *blob, const char *from,
                 FixedWeights *fixed) {
    int64_t strip_size = weights_strip_size(cpu->kernels, layout);
    Job job = {.kernels = cpu->kernels,
               .fixed_kernels = cpu->fixed,
               .layout = layout,
               .from = from,
               .fixed = fixed,
               .terms = fixed->segments.terms,
               .strips = weights_strips(cpu->kernels, layout)};
    job.strips_at_once = min_i64(ceil_div(SLICE_FLOATS, strip_size), job.strips);
    job.slices = min_i64(ceil_div(job.strips, job.strips_at_once), MOST_SLICES);
    int threads = (int)min_i64(cpu->threads, job.slices);
    job.seats.stride = (size_t)((1 + job.strips_at_once) * strip_size) * sizeof(float);
    size_t seats_size = (size_t)threads * job.seats.stride;
    size_t size = seats_size + (size_t)((1 + job.slices) * job.terms) * sizeof(float);
    job.seats.memory = memory_allocate(size);
    if (!job.seats.memory) {
        blob_withdraw_form(blob);
        arena_exhausted(size);
    }
    job.inverses = (float *)(job.seats.memory + seats_size);
    job.totals = job.inverses + job.terms;
    bool sound = weigh_and_round(&job, threads);
    memory_free(job.seats.memory);
    return sound;
}

static bool restore(const BlobForm *form, void *bytes, Error *error) {
    const FixedKey *key = form->key;
    const FixedWeights *fixed = form->data;
    size_t size = (size_t)(fixed->segments.terms * key->source.lanes) * sizeof(float);
    float *packed = memory_obtain(size, error);
    int64_t strips = ceil_div(key->source.weights.layout.columns, key->source.lanes);
    for (int64_t strip = 0; packed && strip < strips; strip++) {
        key->kernels->widen(fixed, strip, packed);
        weights_restore_strip(&key->source, 0, strip, packed, bytes);
    }
    memory_free(packed);
    return packed != NULL;
}

// The form is a FixedWeights and then what it points to. If it has no strips, it records a refusal.
static BlobForm *make_form(const CpuDevice *cpu, const FixedKey *key, Blob *blob) {
    const WeightLayout *layout = &key->source.weights.layout;
    const char *from = (const char *)blob_bytes(blob) + key->source.offset * (int64_t)sizeof(float);
    FixedWeights fixed = {.segments = segments_of(layout->taps * layout->depth, LONGEST_SEGMENT),
                          .paired = fixed_pairs(cpu)};
    fixed.strip_stride = fixed_strip_vectors(&fixed.segments) * cpu->kernels->lanes;
    int64_t balance_at = round_up(sizeof fixed, CACHE_LINE);
    int64_t strips = weights_strips(cpu->kernels, layout);
    int64_t scales = key->has_points ? strips * fixed_chunk_count(layout->depth) * FIXED_POINTS : 0;
    int64_t scales_at =
        balance_at + round_up(fixed.segments.terms * (int64_t)sizeof(float), CACHE_LINE);
    int64_t strips_at = scales_at + scales * cpu->kernels->lanes * (int64_t)sizeof(float);
    int64_t size = strips_at + strips * fixed.strip_stride * (int64_t)sizeof(int32_t);
    BlobForm *form = blob_add_form(blob, key, sizeof *key, (size_t)size, NULL);
    FixedWeights *header = form->data;
    *header = (FixedWeights){0};
    fixed.balance = (const float *)((char *)form->data + balance_at);
    fixed.point_scales = scales ? (const float *)((char *)form->data + scales_at) : NULL;
    fixed.strips = (const int32_t *)((char *)form->data + strips_at);
    if (!fill(cpu, layout, blob, from, &fixed)) {
        blob_shrink_form(blob, form, sizeof fixed);
        return form;
    }
    *header = fixed;
    form->restore = weights_cover(&key->source, blob) ? restore : NULL;
    blob_done_reading(blob);
    return form;
}

static bool suits_winograd(const Node *node) {
    enum { SIDE = 3 };
    const Window *window = &node->attributes.product.window;
    bool suits = node->primitive == PRIMITIVE_CONV && window->rank == 2;
    for (int axis = 0; suits && axis < window->rank; axis++) {
        suits = window->kernel[axis] == SIDE && window->stride[axis] == 1 &&
                window->dilation[axis] == 1;
    }
    return suits;
}

static bool pays(const Kernels *kernels, const Weights *weights) {
    const WeightLayout *layout = &weights->layout;
    int64_t terms = layout->taps * layout->depth;
    int64_t strips = weights_strips(kernels, layout);
    return weights->groups == 1 && strips > 1 &&
           terms >= (layout->taps > 1 ? FEWEST_WINDOW_TERMS : FEWEST_TERMS) &&
           terms * strips >= (layout->taps > 1 ? FEWEST_WINDOW_VECTORS : FEWEST_VECTORS);
}

bool fixed_prepare(const CpuDevice *cpu, Step *step, WeightsFunction *describe) {
    FixedKey key = {.kernels = fixed_kernels(cpu)};
    if (!key.kernels || !weights_key(cpu, step, describe, &key.source) ||
        !pays(cpu->kernels, &key.source.weights)) {
        return false;
    }
    const WeightLayout *layout = &key.source.weights.layout;
    key.has_points = suits_winograd(step->node);
    if (key.has_points &&
        (layout->depth % STEP_SHORTS != 0 || layout->depth < FEWEST_WINOGRAD_CHANNELS)) {
        return false;
    }
    Blob *blob = step->inputs[1].blob;
    BlobForm *form = blob_find_form(blob, &key, sizeof key);
    const FixedWeights *fixed = (form ? form : make_form(cpu, &key, blob))->data;
    if (!fixed->strips) {
        return false;
    }
    step->data = fixed;
    step->rounded = true;
    step->packed = 1U << 1;
    return true;
}
