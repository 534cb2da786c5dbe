// The compiled kernels that are built into the library: a fat binary for each module.
#pragma once

#include "cuda/functions.h"

#define MODULE_ENUMERATOR(name) MODULE_##name,
typedef enum Module { CUDA_MODULES(MODULE_ENUMERATOR) MODULE_COUNT } Module;

// The toolkit's version as CUDA writes it, or 0 in a build without nvcc, which has no images.
int cuda_images_version(void);

const void *cuda_image(Module module);
