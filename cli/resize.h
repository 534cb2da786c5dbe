// Resizing pictures.
#pragma once

#include "picture.h"

// Stretches the picture with a bilinear filter, widened when shrinking so that every pixel counts.
// The new size has passed picture_check_size().
bool picture_resize(Picture *picture, int64_t width, int64_t height);
