// What the parts of the ONNX reader share. Failures go to the reader's Wire.
#pragma once

#include "onnx/model.h"
#include "onnx/wire.h"

typedef struct Reader {
    Wire wire;
    Arena *arena;
    BlobStore *blobs;
    OnnxModel *model;
    const char *path; // NULL if the model is given as bytes
    Table files;      // of external data: a Span for each real path
    Table locations;  // and for each location
    int node_count;
    int depth; // of the graph being read
} Reader;

// ---- Messages ----

void read_onnx_model(Reader *reader, Span message);
OnnxTensor read_onnx_tensor(Reader *reader, Span message);
OnnxTensor read_onnx_sparse_tensor(Reader *reader, Span message);
void read_onnx_type(Reader *reader, Span message, OnnxValueInfo *info);

// A string that identifies something, and so may hold no zero byte.
const char *read_onnx_name(Reader *reader, Field field);

// Why Tallow cannot hold a tensor of this type and rank, or NULL if it can.
const char *onnx_unsupported_tensor(Arena *arena, int64_t type, int rank);

// Fills in the captures of a node whose graphs are complete.
void onnx_find_captures(Reader *reader, OnnxNode *node);

// ---- Files ----

// The bytes of a regular file, mapped until onnx_close_files(). `role` says what it is for.
Span onnx_map_file(Reader *reader, const char *path, const char *role);

// The bytes of the file that holds a tensor's external data.
Span onnx_map_external(Reader *reader, const char *tensor, const char *location);

// What some bytes that are no ONNX model seem to be and what to do about it, or NULL.
const char *onnx_identify_impostor(Span bytes);
