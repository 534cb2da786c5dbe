// What the launches of integer and narrow products share.
#pragma once

#include "cuda/launch.h"
#include "cuda/quantized_arguments.h"

// Of a product whose output and epilogue are rows.
Ending ending_of(const Call *call);

// For CudaKernel.prepare. If the step's weights are constant, uploads them dense, with `inner` as
// their innermost axis. Returns NULL if they are not.
const void *upload_weights(CudaDevice *cuda, Step *step, int inner);

// The weights of a launch, given what upload_weights() was given and returned.
Array uploaded_weights(const Launch *launch, int inner, const void *uploaded);
