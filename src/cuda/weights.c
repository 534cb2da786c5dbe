// Constants on the GPU. Each is a form of its blob, so every plan of a session shares it, and the
// host keeps no copy that the GPU could give back.
#include <string.h>

#include "base/budget.h"
#include "base/memory.h"
#include "cuda/launch.h"

// Small weights share allocations, each of which costs the driver a page of 2 MiB.
enum { CHUNK_SIZE = 2 << 20, ALIGNMENT = 256 };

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
} FormKey;

static void *reserve(CudaDevice *cuda, size_t size, Error *error) {
    size = (size_t)round_up(max_i64((int64_t)size, 1), ALIGNMENT);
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

// Copies between a view in host memory and its dense form on the GPU.
static bool transfer(const Gpu *gpu, const Array *view, void *form, Direction direction,
                     Error *error) {
    size_t size = array_bytes(view);
    bool direct = array_is_dense(view);
    Array dense = array_dense(view->dtype, view->rank, view->sizes,
                              direct ? view->data : memory_allocate(size));
    if (!dense.data) {
        return memory_fail(size, error);
    }
    if (!direct && direction == UPLOAD) {
        array_copy(view, &dense);
    }
    bool done = direction == UPLOAD ? gpu_upload(gpu, form, dense.data, size, error)
                                    : gpu_download(gpu, dense.data, form, size, error);
    if (!direct) {
        if (done && direction == DOWNLOAD) {
            array_copy(&dense, view);
        }
        memory_free(dense.data);
    }
    return done;
}

static bool restore(const BlobForm *form, void *bytes, Error *error) {
    const FormKey *key = form->key;
    Array view = key->view;
    view.data = bytes;
    return transfer(key->gpu, &view, form->data, DOWNLOAD, error);
}

const void *cuda_upload_view(CudaDevice *cuda, Blob *blob, const Array *view, int64_t offset) {
    FormKey key;
    memset(&key, 0, sizeof key);
    key.gpu = cuda->gpu;
    key.offset = offset;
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
    source.data = array_at(&source, offset);
    Error error;
    void *memory = reserve(cuda, array_bytes(view), &error);
    if (!memory || !transfer(cuda->gpu, &source, memory, UPLOAD, &error)) {
        arena_unwind(&error);
    }
    form = blob_add_form(blob, &key, sizeof key, array_bytes(view), memory);
    form->restore = offset == 0 && array_covers(view, blob_size(blob)) ? restore : NULL;
    blob_done_reading(blob);
    return memory;
}

const void *cuda_upload_blob(CudaDevice *cuda, Blob *blob) {
    const int64_t size = (int64_t)blob_size(blob);
    Array bytes = array_dense(TALLOW_UINT8, 1, &size, NULL);
    return cuda_upload_view(cuda, blob, &bytes, 0);
}
