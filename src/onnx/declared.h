// Holds what is given for an input to the model's declaration of it.
#pragma once

#include "onnx/model.h"

// Whether the array has the input's declared type and shape. A type that either leaves out passes.
bool check_input_array(const OnnxValueInfo *input, const Array *array, Error *error);

// The same for the type alone, of a part of the input such as a map's keys.
bool check_input_type(const OnnxValueInfo *input, DType expected, const Array *array, Error *error);
