#include "resize.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef uint16_t Samples __attribute__((vector_size(sizeof(tallow_pixel))));
typedef int32_t Integers __attribute__((vector_size(TALLOW_PIXEL_CHANNELS * sizeof(int32_t))));
typedef float Colour __attribute__((vector_size(TALLOW_PIXEL_CHANNELS * sizeof(float))));

// The pixels along one axis that each new one is a mean of.
typedef struct Taps {
    int64_t count;  // for each new pixel
    int64_t *first; // of each new pixel's
    float *weights; // [new pixel, count]
} Taps;

// The weights lie under a triangle. Pixel i covers the positions from i to i + 1.
static Taps taps_for(int64_t from, int64_t to) {
    double step = (double)from / (double)to;
    double radius = fmax(step, 1);
    Taps taps = {.count = from == to ? 1 : (int64_t)fmin(ceil(2 * radius), (double)from)};
    taps.first = allocate((size_t)to, sizeof *taps.first);
    taps.weights = allocate((size_t)(to * taps.count), sizeof *taps.weights);
    for (int64_t i = 0; i < to; i++) {
        double center = ((double)i + 0.5) * step;
        double first = from == to ? (double)i : floor(center - radius + 0.5);
        taps.first[i] = (int64_t)fmin(fmax(first, 0), (double)(from - taps.count));
        float *weights = &taps.weights[i * taps.count];
        double total = 0;
        for (int64_t j = 0; j < taps.count; j++) {
            weights[j] = (float)fmax(radius - fabs((double)(taps.first[i] + j) + 0.5 - center), 0);
            total += weights[j];
        }
        for (int64_t j = 0; j < taps.count; j++) {
            weights[j] = (float)(weights[j] / total);
        }
    }
    return taps;
}

static void taps_release(Taps *taps) {
    free(taps->first);
    free(taps->weights);
}

static Colour colour_of(const tallow_pixel *pixel) {
    Samples samples;
    memcpy(&samples, pixel, sizeof samples);
    return __builtin_convertvector(__builtin_convertvector(samples, Integers), Colour);
}

static tallow_pixel pixel_of(Colour colour) {
    tallow_pixel pixel;
    for (int channel = 0; channel < TALLOW_PIXEL_CHANNELS; channel++) {
        float sample = colour[channel] + 0.5f;
        pixel.samples[channel] = sample < UINT16_MAX ? (uint16_t)sample : UINT16_MAX;
    }
    return pixel;
}

static void blend_rows(const Picture *picture, const Taps *taps, int64_t y, Colour *blend) {
    memset(blend, 0, (size_t)picture->width * sizeof *blend);
    for (int64_t i = 0; i < taps->count; i++) {
        const tallow_pixel *row = picture->pixels + (taps->first[y] + i) * picture->width;
        float weight = taps->weights[y * taps->count + i];
        for (int64_t x = 0; x < picture->width; x++) {
            blend[x] += weight * colour_of(&row[x]);
        }
    }
}

static void blend_columns(const Colour *blend, const Taps *taps, int64_t width, tallow_pixel *row) {
    for (int64_t x = 0; x < width; x++) {
        Colour sum = {0};
        for (int64_t i = 0; i < taps->count; i++) {
            sum += taps->weights[x * taps->count + i] * blend[taps->first[x] + i];
        }
        row[x] = pixel_of(sum);
    }
}

// Each new row is made at the old width first, so that both passes read memory in order.
static bool resize(Picture *picture, int64_t width, int64_t height) {
    Picture resized;
    if (!picture_create(width, height, &resized)) {
        picture_release(&resized);
        return false;
    }
    Taps across = taps_for(picture->width, width);
    Taps down = taps_for(picture->height, height);
    Colour *blend = allocate((size_t)picture->width, sizeof *blend);
    for (int64_t y = 0; y < height; y++) {
        blend_rows(picture, &down, y, blend);
        blend_columns(blend, &across, width, resized.pixels + y * width);
    }
    free(blend);
    taps_release(&across);
    taps_release(&down);
    picture_release(picture);
    *picture = resized;
    return true;
}

bool picture_resize(Picture *picture, int64_t width, int64_t height) {
    if (width == picture->width && height == picture->height) {
        return true;
    }
    // The old width times the new height could be far more than either picture.
    bool narrows_first = width < picture->width && height > picture->height;
    return (!narrows_first || resize(picture, width, picture->height)) &&
           resize(picture, width, height);
}
