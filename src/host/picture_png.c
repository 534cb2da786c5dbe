// PNG through libpng. Its simplified API would apply gamma, which models do not expect.
#include <setjmp.h>
#include <string.h>

#include "base/allowance.h"
#include "base/library.h"
#include "host/picture.h"

#define PURPOSE "reading PNG"

#if __has_include(<png.h>) && !defined(TALLOW_NO_OPTIONAL_LIBRARIES)

#include <png.h>

// clang-format off
#define FUNCTIONS(X) \
    X(png_create_read_struct) X(png_create_info_struct) X(png_destroy_read_struct) \
    X(png_get_error_ptr) X(png_set_read_fn) X(png_read_info) X(png_read_update_info) \
    X(png_read_row) X(png_read_end) X(png_set_expand_16) X(png_set_gray_to_rgb) \
    X(png_set_add_alpha) X(png_set_swap) X(png_set_interlace_handling) X(png_get_image_width) \
    X(png_get_image_height) X(png_get_eXIf_1)
// clang-format on

static struct { FUNCTIONS(LIBRARY_FIELD) } api;

#define ROW(name) {LIBRARY_NAME(name), (void *)&api.name},
static const LibraryFunction ROWS[] = {FUNCTIONS(ROW)};
static Library library = {"libpng16.so.16", PURPOSE, ROWS, COUNT_OF(ROWS), false};

typedef struct Decoder {
    png_structp png;
    png_infop info;
    String rest;
    jmp_buf escape;
    Error *error;
} Decoder;

static void on_error(png_structp png, png_const_charp message) {
    Decoder *decoder = api.png_get_error_ptr(png);
    error_set(decoder->error, TALLOW_ERROR_INPUT, "the picture is a damaged PNG file: %s", message);
    longjmp(decoder->escape, 1);
}

// Warnings are about chunks that do not hold pixels, such as a faulty colour profile.
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static void on_read(png_structp png, png_bytep to, size_t size) {
    String *rest = &((Decoder *)api.png_get_error_ptr(png))->rest;
    if (size > rest->size) {
        on_error(png, "it is cut short");
    }
    memcpy(to, rest->bytes, size);
    *rest = (String){rest->bytes + size, rest->size - size};
}

static bool read_pixels(png_structp png, png_infop info, Picture *picture, Error *error) {
    api.png_read_info(png, info);
    api.png_set_expand_16(png);
    api.png_set_gray_to_rgb(png);
    api.png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    api.png_set_swap(png);
    int passes = api.png_set_interlace_handling(png);
    int64_t width = api.png_get_image_width(png, info);
    if (!picture_allocate(width, api.png_get_image_height(png, info), picture, error)) {
        return false;
    }
    api.png_read_update_info(png, info);
    for (int pass = 0; pass < passes; pass++) {
        for (int64_t y = 0; y < picture->height; y++) {
            if (!allowance_check(allowance_current(), error)) {
                return false;
            }
            api.png_read_row(png, (png_bytep)&picture->pixels[y * width], NULL);
        }
    }
    api.png_read_end(png, info); // EXIF data may follow the pixels
    png_bytep exif = NULL;
    png_uint_32 exif_size = 0;
    if (api.png_get_eXIf_1(png, info, &exif_size, &exif)) {
        picture->orientation = exif_orientation((String){(const char *)exif, exif_size});
    }
    return true;
}

// on_error() jumps back to here.
static bool try_read_pixels(Decoder *decoder, Picture *picture) {
    if (setjmp(decoder->escape)) {
        return false;
    }
    decoder->png = api.png_create_read_struct(PNG_LIBPNG_VER_STRING, decoder, on_error, on_warning);
    decoder->info = api.png_create_info_struct(decoder->png);
    api.png_set_read_fn(decoder->png, NULL, on_read);
    return decoder->info ? read_pixels(decoder->png, decoder->info, picture, decoder->error)
                         : FAIL(decoder->error, TALLOW_ERROR_MEMORY, "out of memory");
}

bool png_decode(String file, Picture *picture, Error *error) {
    if (!library_open(&library, error)) {
        return false;
    }
    Decoder decoder = {.rest = file, .error = error};
    bool decoded = try_read_pixels(&decoder, picture);
    api.png_destroy_read_struct(&decoder.png, &decoder.info, NULL);
    return decoded;
}

#else

bool png_decode(String file, Picture *picture, Error *error) {
    (void)file;
    (void)picture;
    return library_fail_unbuilt("libpng", PURPOSE, error);
}

#endif
