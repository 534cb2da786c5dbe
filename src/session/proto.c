// Decodes a TensorProto for the caller.
#include "session/objects.h"

typedef struct Decoding {
    const void *bytes;
    size_t size;
    Arena arena;
    BlobStore blobs;
    OnnxModel model;
    tallow_tensor *tensor;
    const char *name;
} Decoding;

static bool decode(void *context, Error *error) {
    Decoding *decoding = context;
    OnnxTensor read;
    if (!onnx_load_tensor(&decoding->arena, &decoding->blobs, decoding->bytes, decoding->size,
                          &decoding->model, &read, error)) {
        return false;
    }
    void *data = (void *)blob_data(read.blob);
    Object object = {.kind = TALLOW_KIND_TENSOR,
                     .array = array_dense(read.dtype, read.rank, read.sizes, data)};
    if (!tensor_from_object(&object, &decoding->tensor, error)) {
        return false;
    }
    decoding->name = text_format(&decoding->tensor->arena, "%s", read.name);
    return true;
}

tallow_status tallow_tensor_from_proto(const void *bytes, size_t size, const char **name,
                                       tallow_tensor **tensor) {
    if (!api_require(tensor, "tensor")) {
        return api_status(false);
    }
    Decoding decoding = {.bytes = bytes, .size = size};
    bool done = api_require(bytes, "bytes") && arena_guard(decode, &decoding, api_error());
    onnx_close_files(&decoding.model);
    blob_store_release(&decoding.blobs);
    arena_release(&decoding.arena);
    if (!done) {
        release_tensors(&decoding.tensor, 1);
    }
    *tensor = decoding.tensor;
    if (name) {
        *name = decoding.name;
    }
    return api_status(done);
}
