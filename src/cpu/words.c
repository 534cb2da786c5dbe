#include "cpu/words.h"

#include <limits.h>
#include <string.h>

enum { BYTES_PER_TASK = 64 << 10 };

static int64_t unit_bytes(const Packing *packing) {
    return packing->bits <= CHAR_BIT ? WORD_BYTES : packing->element_bytes;
}

static int64_t unit_elements(const Packing *packing) {
    return unit_bytes(packing) * CHAR_BIT / packing->bits;
}

int64_t packing_columns(const Packing *packing) {
    return packing->source.layout.columns * packing->merged;
}

int64_t packing_strips(const Packing *packing) {
    return ceil_div(packing_columns(packing), packing->lanes);
}

int64_t packing_units(const Packing *packing) {
    const WeightLayout *layout = &packing->source.layout;
    if (packing->order == ORDER_DEPTHWISE) {
        return ceil_div(layout->taps / packing->across, WORD_BYTES) * packing->across;
    }
    int64_t elements = round_up(layout->taps * layout->depth * packing->merged, packing->multiple);
    return ceil_div(elements, unit_elements(packing));
}

int64_t packing_strip_bytes(const Packing *packing) {
    return (packing_units(packing) + packing->has_sums) * packing->lanes * unit_bytes(packing);
}

static int64_t all_strips(const Packing *packing) {
    return packing->source.groups / packing->merged * packing_strips(packing);
}

size_t packing_bytes(const Packing *packing) {
    return (size_t)(all_strips(packing) * packing_strip_bytes(packing));
}

// ---- Where elements come from ----

// One place along the packed depth.
typedef struct Place {
    bool exists;
    int64_t offset; // within a column of the source
    int64_t member; // which of the merged groups has weights there
} Place;

static Place depthwise_place(const Packing *packing, int64_t index) {
    const WeightLayout *layout = &packing->source.layout;
    int64_t word = index / WORD_BYTES;
    int64_t line = word / packing->across * WORD_BYTES + index % WORD_BYTES;
    int64_t tap = line * packing->across + word % packing->across;
    return (Place){tap < layout->taps, tap * layout->tap_stride, 0};
}

// Counts through the places of ORDER_PLAIN without dividing.
typedef struct Walk {
    int64_t index;
    int64_t tap;
    int64_t member;
    int64_t depth;
} Walk;

ALWAYS_INLINE Place next_place(const Packing *packing, Walk *walk) {
    const WeightLayout *layout = &packing->source.layout;
    if (packing->order == ORDER_DEPTHWISE) {
        return depthwise_place(packing, walk->index++);
    }
    Place place = {walk->tap < layout->taps,
                   walk->tap * layout->tap_stride + walk->depth * layout->depth_stride,
                   walk->member};
    if (++walk->depth == layout->depth) {
        walk->depth = 0;
        walk->member = walk->member + 1 < packing->merged ? walk->member + 1 : 0;
        walk->tap += walk->member == 0;
    }
    return place;
}

// A strip of the packed form, and the source's columns that it has.
typedef struct Strip {
    char *packed;
    char *source;
    int64_t columns;
} Strip;

static Strip find_strip(const Packing *packing, const void *source, const void *packed,
                        int64_t index) {
    int64_t strips = packing_strips(packing);
    int64_t first = index % strips * packing->lanes;
    int64_t offset = index / strips * packing->merged * packing->source.group_stride +
                     first * packing->source.layout.column_stride;
    return (Strip){(char *)packed + index * packing_strip_bytes(packing),
                   (char *)source + offset * packing->element_bytes,
                   min_i64(packing->lanes, packing_columns(packing) - first)};
}

// ---- Packing and restoring ----

// Moves the elements of one place, which start at bit `shift` of each lane's unit, either way.
ALWAYS_INLINE void move_place(const Packing *packing, Strip strip, Place place, char *units,
                              int64_t shift, bool restores) {
    const WeightLayout *layout = &packing->source.layout;
    int64_t width = packing->element_bytes;
    int64_t first = place.member * layout->columns; // merged groups fit in one strip
    int64_t end = packing->merged > 1 ? first + layout->columns : strip.columns;
    int64_t step = layout->column_stride * width;
    char *source = strip.source + place.offset * width;
    if (packing->bits > CHAR_BIT) {
        for (int64_t lane = first; lane < end; lane++) {
            char *unit = units + lane * width;
            memcpy(restores ? source + lane * step : unit, restores ? unit : source + lane * step,
                   width == sizeof(float) ? sizeof(float) : sizeof(uint16_t));
        }
        return;
    }
    uint32_t *words = (uint32_t *)units;
    uint32_t mask = (1U << packing->bits) - 1;
    uint32_t flip = (uint32_t)packing->flip;
    for (int64_t lane = first; lane < end; lane++) {
        if (restores) {
            source[lane * step] = (char)((words[lane] >> shift ^ flip) & mask);
        } else {
            words[lane] |= (((uint8_t)source[lane * step] ^ flip) & mask) << shift;
        }
    }
}

ALWAYS_INLINE void move_strip(const Packing *shared, Strip strip, bool restores) {
    const Packing packing = *shared; // a copy, which stores cannot be thought to change
    int64_t count = unit_elements(&packing);
    int64_t size = packing.lanes * unit_bytes(&packing);
    Walk walk = {0};
    for (int64_t unit = 0, units = packing_units(&packing); unit < units; unit++) {
        for (int64_t i = 0; i < count; i++) {
            Place place = next_place(&packing, &walk);
            if (place.exists) {
                move_place(&packing, strip, place, strip.packed + unit * size, i * packing.bits,
                           restores);
            }
        }
    }
}

// The two commonest sources have bytes that are neighbours along the depth, or across the columns.
static bool pack_whole_words(const CpuDevice *cpu, const Packing *packing, Strip strip) {
    const WeightLayout *layout = &packing->source.layout;
    if (packing->bits != CHAR_BIT || packing->order != ORDER_PLAIN || packing->merged > 1 ||
        layout->taps > 1 || layout->depth != packing_units(packing) * WORD_BYTES ||
        strip.columns < packing->lanes ||
        (layout->depth_stride != 1 && layout->column_stride != 1)) {
        return false;
    }
    cpu->kernels->pack_words(layout, (const uint8_t *)strip.source, (uint8_t)packing->flip,
                             (int32_t *)strip.packed);
    return true;
}

typedef struct PackJob {
    const CpuDevice *cpu;
    const Packing *packing;
    const void *from;
    void *packed;
    Range strips;
    int64_t tasks;
} PackJob;

static void pack_task(void *context, int64_t index, int seat) {
    (void)seat;
    const PackJob *job = context;
    const Packing *packing = job->packing;
    Range part = range_piece(job->strips.end - job->strips.first, job->tasks, index);
    for (int64_t i = part.first; i < part.end; i++) {
        Strip strip = find_strip(packing, job->from, job->packed, job->strips.first + i);
        if (!pack_whole_words(job->cpu, packing, strip)) {
            memset(strip.packed, 0, (size_t)packing_strip_bytes(packing));
            move_strip(packing, strip, false);
        }
        if (packing->has_sums) {
            job->cpu->dots->sum_columns((int32_t *)strip.packed, packing_units(packing));
        }
    }
}

// `blob` is the one that is being read, if the weights are constant.
static void pack(const CpuDevice *cpu, const Packing *packing, const void *from, void *packed,
                 Blob *blob) {
    int64_t bytes = (int64_t)packing_bytes(packing);
    int64_t rounds = blob ? ceil_div(bytes, BYTES_HELD_TWICE) : 1;
    for (int64_t round = 0; round < rounds; round++) {
        PackJob job = {cpu, packing, from, packed, range_piece(all_strips(packing), rounds, round),
                       0};
        job.tasks =
            min_i64(job.strips.end - job.strips.first, ceil_div(bytes / rounds, BYTES_PER_TASK));
        pool_run(cpu_threads_for(cpu, (double)bytes / (double)rounds), job.tasks, pack_task, &job);
        if (blob) {
            blob_done_reading(blob);
        }
    }
}

void words_pack(const CpuDevice *cpu, const Packing *packing, const void *from, void *packed) {
    pack(cpu, packing, from, packed, NULL);
}

// ---- Constants ----

typedef struct FormKey {
    Packing packing;
    int64_t offset;
} FormKey;

static bool restore(const BlobForm *form, void *bytes, Error *error) {
    (void)error;
    const Packing *packing = &((const FormKey *)form->key)->packing;
    for (int64_t i = 0; i < all_strips(packing); i++) {
        move_strip(packing, find_strip(packing, bytes, form->data, i), true);
    }
    return true;
}

bool words_source(const Step *step, int index, Array *array) {
    const Operand *operand = &step->inputs[index];
    int64_t offset = 0;
    *array = (Array){.dtype = step->node->inputs[index]->dtype};
    return operand->blob && layout_is_constant(&operand->layout, array, &offset) &&
           array_count(array) > 0;
}

const void *words_prepare(const CpuDevice *cpu, Step *step, int index, const Packing *packing) {
    const Operand *operand = &step->inputs[index];
    FormKey key = {.packing = *packing};
    Array array = {.dtype = step->node->inputs[index]->dtype};
    (void)layout_is_constant(&operand->layout, &array, &key.offset);
    BlobForm *form = blob_find_form(operand->blob, &key, sizeof key);
    if (!form) {
        const char *bytes = blob_bytes(operand->blob);
        form = blob_add_form(operand->blob, &key, sizeof key, packing_bytes(packing), NULL);
        pack(cpu, packing, bytes + key.offset * packing->element_bytes, form->data, operand->blob);
        bool has_all = key.offset == 0 && array_covers(&array, blob_size(operand->blob));
        form->restore = has_all ? restore : NULL;
    }
    step->packed |= 1U << index;
    return form->data;
}
