// NumPy's .npy format: a magic string, a version, a header that is a Python dict, and the elements.
#pragma once

#include "file.h"

bool npy_recognize(Bytes bytes);

// Reads versions 1 to 3, in C or Fortran order and either byte order. `*tensor` is the caller's to
// release even on failure.
// `expected` decides only between the types that the format cannot tell apart.
bool npy_read(const File *file, tallow_dtype expected, tallow_tensor **tensor);

// As saving_stage().
bool npy_stage(const char *path, tallow_tensor *tensor);
