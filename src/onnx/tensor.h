// Reads tensors in each of their encodings. These are the parts that sparse tensors share.
#pragma once

#include "onnx/reader.h"

typedef LIST(int64_t) TensorSizes;

void read_tensor_sizes(Reader *reader, Field field, TensorSizes *sizes);

// Gives a tensor its type and shape, and `*size` its bytes. False if its elements are not to be
// read.
bool describe_tensor(Reader *reader, OnnxTensor *tensor, int64_t type, TensorSizes sizes,
                     size_t *size);

// A copy that lasts as long as the model.
Blob *copy_to_blob(Reader *reader, const void *bytes, size_t size);

// `cause` follows the tensor's name.
void fail_tensor(Reader *reader, const OnnxTensor *tensor, const char *cause);
