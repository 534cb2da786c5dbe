#include "picture.h"

#include <inttypes.h>

#define PNG_MAGIC "\x89PNG"
#define JPEG_MAGIC "\xff\xd8\xff"

bool picture_recognize(Bytes bytes) {
    return bytes_start_with(bytes, PNG_MAGIC) || bytes_start_with(bytes, JPEG_MAGIC);
}

bool picture_check_size(const char *path, int64_t width, int64_t height) {
    return (width > 0 && height > 0 && width <= TALLOW_MAX_PIXELS / height) ||
           FAIL("%s: a picture of %" PRId64 "x%" PRId64 " is outside the range of 1 to %d pixels",
                path, width, height, TALLOW_MAX_PIXELS);
}

static bool describe_pixels(Picture *picture) {
    const int64_t *shape = tallow_tensor_shape(picture->tensor);
    void *data = NULL;
    bool writable = succeeded(tallow_tensor_write(picture->tensor, &data));
    *picture = (Picture){shape[1], shape[0], data, picture->tensor};
    return writable;
}

bool picture_read(const File *file, Picture *picture) {
    *picture = (Picture){0};
    Bytes bytes = file->bytes;
    if (tallow_tensor_from_picture(bytes.data, bytes.size, &picture->tensor) != TALLOW_OK) {
        return FAIL("%s: %s", file->path, tallow_last_error());
    }
    return describe_pixels(picture);
}

bool picture_create(int64_t width, int64_t height, Picture *picture) {
    *picture = (Picture){0};
    const int64_t shape[] = {height, width, TALLOW_PIXEL_CHANNELS};
    return succeeded(
               tallow_tensor_create(TALLOW_UINT16, COUNT_OF(shape), shape, &picture->tensor)) &&
           describe_pixels(picture);
}

void picture_release(Picture *picture) {
    tallow_tensor_release(picture->tensor);
}
