// Pictures: PNG and JPEG files decoded to one form, upright.
#pragma once

#include "file.h"

typedef struct Picture {
    int64_t width;
    int64_t height;
    tallow_pixel *pixels; // row by row, in the tensor's memory
    tallow_tensor *tensor;
} Picture;

bool picture_recognize(Bytes bytes);

// Release the picture even if these fail. The first decodes a file and turns it as its EXIF data
// asks.
bool picture_read(const File *file, Picture *picture);
bool picture_create(int64_t width, int64_t height, Picture *picture);
void picture_release(Picture *picture);

// Whether a picture of this size is small enough to hold. `path` names it in the error.
bool picture_check_size(const char *path, int64_t width, int64_t height);
