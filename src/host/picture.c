#include "host/picture.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"

#define PNG_MAGIC "\x89PNG"
#define JPEG_MAGIC "\xff\xd8\xff"

// How to find an upright pixel in the stored picture: mirror, then exchange x and y.
static const struct {
    bool transposed;
    bool mirror_x;
    bool mirror_y;
} ORIENTATIONS[] = {
    [2] = {.mirror_x = true},
    [3] = {.mirror_x = true, .mirror_y = true},
    [4] = {.mirror_y = true},
    [5] = {.transposed = true},
    [6] = {.transposed = true, .mirror_y = true},
    [7] = {.transposed = true, .mirror_x = true, .mirror_y = true},
    [8] = {.transposed = true, .mirror_x = true},
};

bool bytes_start_with(String bytes, const char *prefix) {
    return bytes.size >= strlen(prefix) && memcmp(bytes.bytes, prefix, strlen(prefix)) == 0;
}

bool picture_allocate(int64_t width, int64_t height, Picture *picture, Error *error) {
    if (width <= 0 || height <= 0 || width > TALLOW_MAX_PIXELS / height) {
        return FAIL(error, TALLOW_ERROR_INPUT,
                    "a picture of %" PRId64 "x%" PRId64 " is outside the range of 1 to %d pixels",
                    width, height, TALLOW_MAX_PIXELS);
    }
    picture->width = width;
    picture->height = height;
    picture->pixels = memory_obtain((size_t)(width * height) * sizeof(tallow_pixel), error);
    return picture->pixels != NULL;
}

// 0 past the end.
static size_t exif_integer(String exif, size_t offset, size_t width) {
    bool big_endian = bytes_start_with(exif, "MM");
    size_t value = 0;
    for (size_t i = 0; offset + width <= exif.size && i < width; i++) {
        value = value << CHAR_BIT | (uint8_t)exif.bytes[offset + (big_endian ? i : width - 1 - i)];
    }
    return value;
}

int exif_orientation(String exif) {
    enum {
        DIRECTORY_POINTER = 4, // where the header keeps the offset of the first directory
        ENTRY_SIZE = 12,       // a directory is a count and that many entries
        ENTRY_VALUE = 8,       // an entry is a tag, a type, a count and a value
        ORIENTATION_TAG = 0x0112,
    };
    size_t directory = exif_integer(exif, DIRECTORY_POINTER, sizeof(uint32_t));
    size_t count = exif_integer(exif, directory, sizeof(uint16_t));
    for (size_t i = 0; i < count; i++) {
        size_t entry = directory + sizeof(uint16_t) + i * ENTRY_SIZE;
        if (exif_integer(exif, entry, sizeof(uint16_t)) == ORIENTATION_TAG) {
            size_t value = exif_integer(exif, entry + ENTRY_VALUE, sizeof(uint16_t));
            return value < COUNT_OF(ORIENTATIONS) ? (int)value : 0;
        }
    }
    return 0;
}

bool picture_decode(String file, Picture *picture, Error *error) {
    *picture = (Picture){0};
    if (bytes_start_with(file, PNG_MAGIC)) {
        return png_decode(file, picture, error);
    }
    if (bytes_start_with(file, JPEG_MAGIC)) {
        return jpeg_decode(file, picture, error);
    }
    return FAIL(error, TALLOW_ERROR_UNSUPPORTED,
                "the %zu bytes are neither PNG nor JPEG; other formats are not supported",
                file.size);
}

Array picture_upright(const Picture *picture) {
    const int64_t sizes[] = {picture->height, picture->width};
    const bool mirrored[] = {ORIENTATIONS[picture->orientation].mirror_y,
                             ORIENTATIONS[picture->orientation].mirror_x};
    Array stored = array_dense(TALLOW_UINT64, COUNT_OF(sizes), sizes, picture->pixels);
    Array upright = stored;
    for (int axis = 0; axis < COUNT_OF(mirrored); axis++) {
        int to = ORIENTATIONS[picture->orientation].transposed ? 1 - axis : axis;
        upright.sizes[to] = sizes[axis];
        upright.strides[to] = mirrored[axis] ? -stored.strides[axis] : stored.strides[axis];
        if (mirrored[axis]) {
            upright.data = array_at(&upright, (sizes[axis] - 1) * stored.strides[axis]);
        }
    }
    return upright;
}

bool host_decode_picture(const Call *call, Error *error) {
    Picture picture;
    bool done = picture_decode((String){call->inputs[0].data, array_bytes(call->inputs)}, &picture,
                               error) &&
                call_allocate(
                    call, 0, (const int64_t[]){picture.height, picture.width, TALLOW_ALPHA}, error);
    uint8_t *samples = call->outputs[0].data;
    for (int64_t i = 0; done && i < picture.height * picture.width; i++) {
        for (int channel = TALLOW_RED; channel <= TALLOW_BLUE; channel++) {
            *samples++ = (uint8_t)(picture.pixels[i].samples[channel] >> CHAR_BIT);
        }
    }
    memory_free(picture.pixels);
    return done;
}
