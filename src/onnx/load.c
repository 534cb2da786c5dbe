// Loading a model from a path or from bytes, and a lone tensor from bytes.
#include "onnx/reader.h"

static void read_source(Reader *reader, Span bytes) {
    Wire *wire = &reader->wire;
    if (bytes.size == 0) {
        wire_fail(wire, TALLOW_ERROR_MODEL, "the model is empty (0 bytes); expected ONNX data");
        return;
    }
    wire->file = bytes;
    read_onnx_model(reader, bytes);
    const char *impostor = wire->failed ? onnx_identify_impostor(bytes) : NULL;
    if (impostor) {
        error_set(wire->error, TALLOW_ERROR_MODEL, "not an ONNX model: this is %s", impostor);
    }
}

bool onnx_load(Arena *arena, BlobStore *blobs, tallow_source source, OnnxModel *model,
               Error *error) {
    Reader reader = {
        .wire = {.error = error, .subject = "model"},
        .arena = arena,
        .blobs = blobs,
        .model = model,
        .path = source.path,
    };
    Span bytes = {source.bytes, source.size};
    if (source.path) {
        bytes = onnx_map_file(&reader, source.path, "the model");
    } else if (!source.bytes && source.size > 0) {
        return FAIL(error, TALLOW_ERROR_ARGUMENT, "the model's source has no path and no bytes");
    }
    if (reader.wire.failed) {
        return false;
    }
    read_source(&reader, bytes);
    if (reader.wire.failed && source.path) {
        error_prepend(error, "\"%s\": ", source.path);
    }
    return !reader.wire.failed;
}

bool onnx_load_tensor(Arena *arena, BlobStore *blobs, const void *bytes, size_t size,
                      OnnxModel *model, OnnxTensor *tensor, Error *error) {
    Span file = {bytes, size};
    Reader reader = {
        .wire = {.file = file, .error = error, .subject = "tensor"},
        .arena = arena,
        .blobs = blobs,
        .model = model,
    };
    *tensor = read_onnx_tensor(&reader, file);
    if (reader.wire.failed) {
        error->status = TALLOW_ERROR_INPUT;
        return false;
    }
    return !tensor->unsupported || FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                                        "this is %s, which is not supported", tensor->unsupported);
}
