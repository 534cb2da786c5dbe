// An ONNX model as its file describes it. Nothing here knows what an operator means.
// Unless noted, no name is NULL: one that the file leaves out is "".
#pragma once

#include "base/mapping.h"
#include "tensor/array.h"
#include "tensor/blob.h"
#include "tensor/object.h"

// How deep graphs may nest, which bounds all recursion over them.
enum { ONNX_MAX_NESTING = 32 };

// In all of a file's graphs and functions together.
enum { ONNX_MAX_NODES = 1 << 20 };

typedef struct OnnxGraph OnnxGraph;

// A dense tensor, however the file encodes it.
typedef struct OnnxTensor {
    const char *name;
    DType dtype;
    int rank;
    const int64_t *sizes;
    Blob *blob;
    const char *unsupported; // if Tallow cannot hold it, what it is, such as "a tensor of 20 axes"
} OnnxTensor;

// Numbered as ONNX numbers them. A sparse tensor is read as a tensor.
typedef enum OnnxAttributeKind {
    ONNX_ATTRIBUTE_NONE = 0,
    ONNX_ATTRIBUTE_FLOAT = 1,
    ONNX_ATTRIBUTE_INT = 2,
    ONNX_ATTRIBUTE_STRING = 3,
    ONNX_ATTRIBUTE_TENSOR = 4,
    ONNX_ATTRIBUTE_GRAPH = 5,
    ONNX_ATTRIBUTE_FLOATS = 6,
    ONNX_ATTRIBUTE_INTS = 7,
    ONNX_ATTRIBUTE_STRINGS = 8,
    ONNX_ATTRIBUTE_OTHER, // a type, or something that is not read
} OnnxAttributeKind;

typedef LIST(const char *) OnnxNames;

typedef struct OnnxAttribute {
    const char *name;
    const char *reference; // in a function, the function's attribute that gives the value; or NULL
    OnnxAttributeKind kind;
    bool is_cut; // a string holds a zero byte, and so seems to end there
    float number;
    int64_t integer;
    const char *string;
    const OnnxTensor *tensor;         // not NULL if the kind is TENSOR
    const OnnxGraph *graph;           // not NULL exactly if the kind is GRAPH
    const struct OnnxValueInfo *type; // NULL unless it holds one; the kind is then OTHER
    LIST(float) numbers;
    LIST(int64_t) integers;
    OnnxNames strings;
} OnnxAttribute;

typedef struct OnnxNode {
    int number; // among all the nodes of its file, from 1
    const char *name;
    const char *op;
    const char *domain;   // "" for the default one, however the file spells it
    const char *overload; // tells apart functions of one name
    OnnxNames inputs;
    OnnxNames outputs;
    OnnxNames captures; // the names that its graphs use and do not define, each once
    LIST(OnnxAttribute) attributes;
} OnnxNode;

typedef struct OnnxDimension {
    int64_t value;    // -1 unless the file gives a size of 0 or more
    const char *name; // "" if it gives none
} OnnxDimension;

// A declared input or output.
typedef struct OnnxValueInfo {
    const char *name;
    DType dtype; // TALLOW_UNDEFINED if not declared, or not a tensor of a type that Tallow has
    int rank;    // -1 if not declared
    const OnnxDimension *dimensions;
    Nesting nesting; // the fields above describe the tensors inside
    bool has_initializer;
    const char *unsupported; // as in OnnxTensor
} OnnxValueInfo;

struct OnnxGraph {
    const char *name;        // NULL if the file gives none
    const char *description; // likewise
    LIST(OnnxValueInfo) inputs;
    LIST(OnnxValueInfo) outputs;
    LIST(OnnxTensor) initializers;
    LIST(OnnxNode) nodes; // in the file's order
};

typedef struct OnnxOpset {
    const char *domain;
    int64_t version;
} OnnxOpset;

typedef LIST(OnnxOpset) OnnxOpsets;

// An operator that the model defines.
typedef struct OnnxFunction {
    const char *name;
    const char *domain;
    const char *overload;
    OnnxGraph body;       // its inputs and outputs have only names
    OnnxNames attributes; // those without a default
    LIST(OnnxAttribute) defaults;
    OnnxOpsets opsets;
} OnnxFunction;

// All zeros before loading.
typedef struct OnnxModel {
    OnnxGraph graph;
    OnnxOpsets opsets;
    LIST(OnnxFunction) functions;
    // What the file says of itself. These texts are NULL if it leaves them out.
    const char *producer;
    const char *domain;
    const char *description;
    int64_t version; // -1 if it gives none
    LIST(tallow_property) properties;
    OnnxNames data_files; // the locations of external data, each once
    // Held until onnx_close_files().
    LIST(Mapping *) mappings;
    Arena scratch;
} OnnxModel;

// Runs under an arena guard. The model's structure is copied into `arena`; its large tensors are
// borrowed blobs, so the caller settles `blobs` before closing the files or freeing the source.
bool onnx_load(Arena *arena, BlobStore *blobs, tallow_source source, OnnxModel *model,
               Error *error);

// The same for the bytes of one TensorProto. `model` only lends its scratch memory.
bool onnx_load_tensor(Arena *arena, BlobStore *blobs, const void *bytes, size_t size,
                      OnnxModel *model, OnnxTensor *tensor, Error *error);

// To be asked once the files have been read for the last time. If one has changed since it was
// mapped, nothing made from it can be trusted, not even an error, which this replaces.
bool onnx_files_are_unchanged(const OnnxModel *model, Error *error);

// Unmaps the model's files. To be called after a failed load too; harmless when repeated.
void onnx_close_files(OnnxModel *model);

// ONNX's name for an element type, such as "float8e5m2", or "unknown".
const char *onnx_type_name(int64_t number);
