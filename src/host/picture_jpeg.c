// JPEG through libjpeg-turbo.
#include <setjmp.h>
#include <stdio.h> // jpeglib.h needs FILE

#include "base/allowance.h"
#include "base/library.h"
#include "host/picture.h"

#define PURPOSE "reading JPEG"

// A cross-compiler finds the jpeglib.h of the machine that it runs on, but not its jconfig.h.
#if __has_include(<jconfig.h>) && !defined(TALLOW_NO_OPTIONAL_LIBRARIES)

#include <jpeglib.h>

#include <jerror.h>

// The structures' layout depends on the version, so only the header's own library will do.
#if JPEG_LIB_VERSION == 62
#define FILE_NAME "libjpeg.so.62"
#elif JPEG_LIB_VERSION == 80
#define FILE_NAME "libjpeg.so.8"
#else
#define FILE_NAME "libjpeg.so.9"
#endif

// clang-format off
#define FUNCTIONS(X) \
    X(jpeg_std_error) X(jpeg_CreateDecompress) X(jpeg_destroy_decompress) X(jpeg_mem_src) \
    X(jpeg_save_markers) X(jpeg_read_header) X(jpeg_start_decompress) X(jpeg_read_scanlines)
// clang-format on

static struct { FUNCTIONS(LIBRARY_FIELD) } api;

#define ROW(name) {LIBRARY_NAME(name), (void *)&api.name},
static const LibraryFunction ROWS[] = {FUNCTIONS(ROW)};
static Library library = {FILE_NAME, PURPOSE, ROWS, COUNT_OF(ROWS), false};

// In the APP1 segment, this and two null bytes come before the EXIF data.
#define EXIF_NAME "Exif"

enum { EXIF_MARKER = JPEG_APP0 + 1, EXIF_OFFSET = sizeof EXIF_NAME + 1, CMYK_BLACK = 3 };

typedef struct Decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    String file;
    Error *error;
} Decoder;

static void on_error(j_common_ptr jpeg) {
    Decoder *decoder = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    error_set(decoder->error, TALLOW_ERROR_INPUT,
              "the picture is a damaged or unsupported JPEG file: %s", message);
    longjmp(decoder->escape, 1);
}

// libjpeg only warns when pixels are lost, and makes them up. Other warnings are for quirks that
// cameras' files often have.
static void on_message(j_common_ptr jpeg, int level) {
    (void)level;
    switch (jpeg->err->msg_code) {
    case JWRN_JPEG_EOF:
    case JWRN_HIT_MARKER:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_MUST_RESYNC:
        on_error(jpeg);
        break;
    default:
        break;
    }
}

// Called for each row, and all through the scans of a progressive file, which may be thousands.
static void on_progress(j_common_ptr jpeg) {
    Decoder *decoder = jpeg->client_data;
    if (!allowance_check(allowance_current(), decoder->error)) {
        longjmp(decoder->escape, 1);
    }
}

static void find_orientation(const struct jpeg_decompress_struct *jpeg, int *orientation) {
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        String segment = {(const char *)marker->data, marker->data_length};
        if (segment.size >= EXIF_OFFSET && bytes_start_with(segment, EXIF_NAME)) {
            String exif = {segment.bytes + EXIF_OFFSET, segment.size - EXIF_OFFSET};
            *orientation = exif_orientation(exif);
            return;
        }
    }
}

// CMYK files hold what each ink lets through, as Photoshop writes them, so that colour is a
// product.
static tallow_pixel widen(const JSAMPLE *samples, bool is_cmyk) {
    tallow_pixel pixel = {{samples[TALLOW_RED] * TALLOW_SAMPLE_WIDENING,
                           samples[TALLOW_GREEN] * TALLOW_SAMPLE_WIDENING,
                           samples[TALLOW_BLUE] * TALLOW_SAMPLE_WIDENING, UINT16_MAX}};
    for (int channel = TALLOW_RED; is_cmyk && channel <= TALLOW_BLUE; channel++) {
        pixel.samples[channel] = pixel.samples[channel] * samples[CMYK_BLACK] / UINT8_MAX;
    }
    return pixel;
}

// Not inlined, so that none of its variables lives across a setjmp().
__attribute__((noinline)) static bool read_pixels(Decoder *decoder, Picture *picture) {
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    api.jpeg_CreateDecompress(jpeg, JPEG_LIB_VERSION, sizeof *jpeg);
    decoder->progress.progress_monitor = on_progress;
    jpeg->progress = &decoder->progress;
    api.jpeg_mem_src(jpeg, (const unsigned char *)decoder->file.bytes, decoder->file.size);
    api.jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    api.jpeg_read_header(jpeg, TRUE);
    find_orientation(jpeg, &picture->orientation);
    if (!picture_allocate(jpeg->image_width, jpeg->image_height, picture, decoder->error)) {
        return false;
    }
    bool is_cmyk = jpeg->out_color_space == JCS_CMYK;
    jpeg->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    api.jpeg_start_decompress(jpeg);
    JDIMENSION row_size = jpeg->output_width * (JDIMENSION)jpeg->output_components;
    JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, row_size, 1);
    for (int64_t y = 0; y < picture->height; y++) {
        api.jpeg_read_scanlines(jpeg, row, 1);
        for (int64_t x = 0; x < picture->width; x++) {
            const JSAMPLE *samples = row[0] + x * jpeg->output_components;
            picture->pixels[y * picture->width + x] = widen(samples, is_cmyk);
        }
    }
    return true;
}

// on_error() jumps back to here.
static bool try_read_pixels(Decoder *decoder, Picture *picture) {
    if (setjmp(decoder->escape)) {
        return false;
    }
    return read_pixels(decoder, picture);
}

bool jpeg_decode(String file, Picture *picture, Error *error) {
    if (!library_open(&library, error)) {
        return false;
    }
    Decoder decoder = {.file = file, .error = error};
    decoder.jpeg.client_data = &decoder;
    decoder.jpeg.err = api.jpeg_std_error(&decoder.errors);
    decoder.errors.error_exit = on_error;
    decoder.errors.emit_message = on_message;
    bool decoded = try_read_pixels(&decoder, picture);
    api.jpeg_destroy_decompress(&decoder.jpeg);
    return decoded;
}

#else

bool jpeg_decode(String file, Picture *picture, Error *error) {
    (void)file;
    (void)picture;
    return library_fail_unbuilt("libjpeg-turbo", PURPOSE, error);
}

#endif
