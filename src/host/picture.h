// PNG and JPEG files, decoded to one form by libpng and libjpeg.
#pragma once

#include "ir/call.h"

typedef struct Picture {
    int64_t width;
    int64_t height;
    tallow_pixel *pixels; // row by row, as stored
    int orientation;      // EXIF's, from 1 for upright to 8; 0 if the file gives none
} Picture;

// Give the pixels to memory_free(), even on failure.
bool picture_decode(String file, Picture *picture, Error *error);

// The pixels as uint64[height, width], turned as the orientation asks.
Array picture_upright(const Picture *picture);

// (uint8 file[n]) -> uint8[height, width, 3]: red, green and blue, as stored.
bool host_decode_picture(const Call *call, Error *error);

// ---- For the decoders ----

// Makes room for the pixels, unless there are too many.
bool picture_allocate(int64_t width, int64_t height, Picture *picture, Error *error);

// The orientation in a block of EXIF data, which starts with a TIFF header, or 0.
int exif_orientation(String exif);

bool bytes_start_with(String bytes, const char *prefix);

bool png_decode(String file, Picture *picture, Error *error);
bool jpeg_decode(String file, Picture *picture, Error *error);
