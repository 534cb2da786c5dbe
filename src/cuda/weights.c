// Constants on the GPU. Each is a form of its blob, so every plan of a session shares it, and the
// host keeps no copy that the GPU could give back.
#include <string.h>

#include "base/budget.h"
#include "base/memory.h"
#include "cuda/launch.h"
#include "ir/quantized_math.h"

// Small weights share allocations, each of which costs the driver a page of 2 MiB.
enum { CHUNK_SIZE = 2 << 20 };

typedef struct WeightChunk {
    struct WeightChunk *previous;
    char *memory;
    size_t size;
    size_t used;
    Charge charge;
} WeightChunk;

// Compared as bytes.
typedef struct FormKey {
    const Gpu *gpu;
    Array view;
    int64_t offset;
    bool is_paired;
} FormKey;

static void *reserve(CudaDevice *cuda, size_t size, Error *error) {
    size = (size_t)round_up(max_i64((int64_t)size, 1), GPU_ALIGNMENT);
    WeightChunk *open = cuda->weights;
    if (open && open->size - open->used >= size) {
        open->used += size;
        return open->memory + open->used - size;
    }
    WeightChunk *chunk = memory_allocate(sizeof *chunk);
    if (!chunk) {
        memory_fail(sizeof *chunk, error);
        return NULL;
    }
    bool alone = size > CHUNK_SIZE / 2;
    *chunk = (WeightChunk){.size = alone ? size : CHUNK_SIZE, .used = size};
    if (charge_take(&chunk->charge, chunk->size) || memory_fail(chunk->size, error)) {
        chunk->memory = gpu_allocate(cuda->gpu, chunk->size, error);
    }
    if (!chunk->memory) {
        charge_refund(&chunk->charge);
        memory_free(chunk);
        return NULL;
    }
    // The chunk that is being filled stays in front.
    WeightChunk **link = alone && open ? &open->previous : &cuda->weights;
    chunk->previous = *link;
    *link = chunk;
    return chunk->memory;
}

void cuda_free_weights(CudaDevice *cuda) {
    while (cuda->weights) {
        WeightChunk *chunk = cuda->weights;
        cuda->weights = chunk->previous;
        gpu_free(cuda->gpu, chunk->memory);
        charge_refund(&chunk->charge);
        memory_free(chunk);
    }
}

static size_t form_size(const FormKey *key) {
    return array_bytes(&key->view) / (key->is_paired ? 2 : 1);
}

// These two work in place.
static void pair_nibbles(uint8_t *bytes, size_t pairs) {
    for (size_t i = 0; i < pairs; i++) {
        bytes[i] = (uint8_t)((bytes[2 * i] & NIBBLE_MASK) | bytes[2 * i + 1] << NIBBLE_BITS);
    }
}

static void part_nibbles(uint8_t *bytes, size_t pairs) {
    for (size_t i = 2 * pairs; i-- > 0;) {
        bytes[i] = (uint8_t)paired_code(bytes[i / 2], (int64_t)i);
    }
}

// Copies between a view in host memory, which starts at `bytes`, and its dense form on the GPU.
static bool transfer(const FormKey *key, void *bytes, void *form, Direction direction,
                     Error *error) {
    Array view = key->view;
    view.data = bytes;
    size_t size = form_size(key);
    if (array_is_dense(&view) && !key->is_paired) {
        return direction == UPLOAD ? gpu_upload(key->gpu, form, bytes, size, error)
                                   : gpu_download(key->gpu, bytes, form, size, error);
    }
    Array dense =
        array_dense(view.dtype, view.rank, view.sizes, memory_allocate(array_bytes(&view)));
    if (!dense.data) {
        return memory_fail(array_bytes(&view), error);
    }
    size_t pairs = key->is_paired ? size : 0;
    bool done = false;
    if (direction == UPLOAD) {
        array_copy(&view, &dense);
        pair_nibbles(dense.data, pairs);
        done = gpu_upload(key->gpu, form, dense.data, size, error);
    } else if (gpu_download(key->gpu, dense.data, form, size, error)) {
        part_nibbles(dense.data, pairs);
        array_copy(&dense, &view);
        done = true;
    }
    memory_free(dense.data);
    return done;
}

static bool restore(const BlobForm *form, void *bytes, Error *error) {
    return transfer(form->key, bytes, form->data, DOWNLOAD, error);
}

static const void *upload(CudaDevice *cuda, Blob *blob, const Array *view, int64_t offset,
                          bool is_paired) {
    FormKey key;
    memset(&key, 0, sizeof key);
    key.gpu = cuda->gpu;
    key.offset = offset;
    key.is_paired = is_paired;
    key.view.dtype = view->dtype;
    key.view.rank = view->rank;
    memcpy(key.view.sizes, view->sizes, (size_t)view->rank * sizeof(int64_t));
    memcpy(key.view.strides, view->strides, (size_t)view->rank * sizeof(int64_t));
    BlobForm *form = blob_find_form(blob, &key, sizeof key);
    if (form) {
        return form->data;
    }
    Array source = key.view;
    source.data = (void *)(array_is_dense(view) ? blob_bytes(blob) : blob_data(blob));
    Error error;
    void *memory = reserve(cuda, form_size(&key), &error);
    if (!memory || !transfer(&key, array_at(&source, offset), memory, UPLOAD, &error)) {
        arena_unwind(&error);
    }
    form = blob_add_form(blob, &key, sizeof key, form_size(&key), memory);
    form->restore = offset == 0 && array_covers(view, blob_size(blob)) ? restore : NULL;
    blob_done_reading(blob);
    return memory;
}

const void *cuda_upload_view(CudaDevice *cuda, Blob *blob, const Array *view, int64_t offset) {
    return upload(cuda, blob, view, offset, false);
}

const void *cuda_upload_nibbles(CudaDevice *cuda, Blob *blob, const Array *view, int64_t offset) {
    return upload(cuda, blob, view, offset, true);
}

const void *cuda_upload_blob(CudaDevice *cuda, Blob *blob) {
    const int64_t size = (int64_t)blob_size(blob);
    Array bytes = array_dense(TALLOW_UINT8, 1, &size, NULL);
    return cuda_upload_view(cuda, blob, &bytes, 0);
}
