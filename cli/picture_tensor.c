#include "picture_tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "describe.h"
#include "numbers.h"
#include "resize.h"

enum { LUMA = TALLOW_PIXEL_CHANNELS }; // a channel that is computed from the others

// The shapes that a picture can take: [height, width], that with channels, and a batch of one.
enum { PLAIN_RANK = 2, CHANNELS_RANK = 3, BATCH_RANK = 4 };

struct ChannelOrder {
    const char *name;
    int count;
    int sources[TALLOW_PIXEL_CHANNELS];
};

// The first order with each count is the default for it, and the very first for an unknown count.
static const ChannelOrder ORDERS[] = {
    {"rgb", 3, {TALLOW_RED, TALLOW_GREEN, TALLOW_BLUE}},
    {"bgr", 3, {TALLOW_BLUE, TALLOW_GREEN, TALLOW_RED}},
    {"rgba", 4, {TALLOW_RED, TALLOW_GREEN, TALLOW_BLUE, TALLOW_ALPHA}},
    {"bgra", 4, {TALLOW_BLUE, TALLOW_GREEN, TALLOW_RED, TALLOW_ALPHA}},
    {"grey", 1, {LUMA}},
    {"gray", 1, {LUMA}},
};

const ChannelOrder *channel_order_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(ORDERS); i++) {
        if (strcasecmp(name, ORDERS[i].name) == 0) {
            return &ORDERS[i];
        }
    }
    return NULL;
}

// The default order for a count, which is -1 if unknown. NULL if no picture has that many channels.
static const ChannelOrder *default_order(int64_t count) {
    for (size_t i = 0; i < COUNT_OF(ORDERS); i++) {
        if (count < 0 || count == ORDERS[i].count) {
            return &ORDERS[i];
        }
    }
    return NULL;
}

// How the picture will lie in the tensor.
typedef struct Arrangement {
    int rank;
    bool channels_last;
    int height_axis; // the width follows it
    const ChannelOrder *channels;
} Arrangement;

// -1 unless the model fixes it.
static int64_t fixed_size(const tallow_value_info *input, int axis) {
    return axis < input->rank ? input->shape[axis].value : -1;
}

static bool holds_channels(int64_t size) {
    return size > 0 && default_order(size);
}

static bool arrange(const tallow_value_info *input, const PictureOptions *options,
                    Arrangement *arrangement) {
    int rank = input->rank < 0 ? BATCH_RANK : input->rank;
    if (rank < PLAIN_RANK || rank > BATCH_RANK) {
        return false;
    }
    bool channels_last = false;
    int64_t channel_count = 1;
    if (rank >= CHANNELS_RANK) {
        int64_t first = fixed_size(input, rank - CHANNELS_RANK);
        int64_t last = fixed_size(input, rank - 1);
        channels_last = options->layout == LAYOUT_AUTOMATIC
                            ? !holds_channels(first) && (holds_channels(last) || first > 0)
                            : options->layout == LAYOUT_CHANNELS_LAST;
        channel_count = channels_last ? last : first;
    }
    *arrangement = (Arrangement){
        .rank = rank,
        .channels_last = channels_last,
        .height_axis = rank - (channels_last ? CHANNELS_RANK : PLAIN_RANK),
        .channels = options->channels ? options->channels : default_order(channel_count),
    };
    return arrangement->channels &&
           (channel_count < 0 || channel_count == arrangement->channels->count);
}

static bool refuse_shape(const char *path, const tallow_value_info *input) {
    char *description = describe_value(input);
    print_error("%s is a picture, but input \"%s\" is %s\n"
                "a picture makes [1, C, H, W], [1, H, W, C], either without the 1, or [H, W];\n"
                "C is 1, 3 or 4, and must agree with --channels and --layout",
                path, input->name, description);
    free(description);
    return false;
}

static bool check_count(const char *option, const ChannelValues *values, int channel_count) {
    return values->count <= 1 || values->count == channel_count ||
           FAIL("--%s has %d values, but expected 1, or %d for one a channel", option,
                values->count, channel_count);
}

static int64_t in_proportion(int64_t size, int64_t other_before, int64_t other_after) {
    double scaled = (double)size * (double)other_after / (double)other_before;
    return llrint(fmin(fmax(scaled, 1), INT32_MAX));
}

// The model may choose the size, and so could take any memory with a small picture.
static bool check_budget(const char *path, const Picture *picture, int64_t width, int64_t height,
                         size_t budget) {
    bool fits = budget == 0 || width * height <= picture->width * picture->height ||
                (size_t)(width * height) * sizeof(tallow_pixel) <= budget;
    return fits ||
           FAIL("%s: enlarging it to %" PRId64 "x%" PRId64 " would exceed the memory budget", path,
                width, height);
}

// Resizes to the size in the options, or else to what the model fixes. If that is one side only,
// the picture keeps its proportions.
static bool fit(const char *path, const tallow_value_info *input, const PictureOptions *options,
                int height_axis, Picture *picture) {
    int64_t height = options->height ? options->height : fixed_size(input, height_axis);
    int64_t width = options->width ? options->width : fixed_size(input, height_axis + 1);
    if (height < 0) {
        height =
            width < 0 ? picture->height : in_proportion(picture->height, picture->width, width);
    }
    if (width < 0) {
        width = in_proportion(picture->width, picture->height, height);
    }
    return picture_check_size(path, width, height) &&
           check_budget(path, picture, width, height, options->budget) &&
           picture_resize(picture, width, height);
}

static bool create_tensor(const Picture *picture, const Arrangement *arrangement,
                          tallow_dtype dtype, tallow_tensor **tensor) {
    int64_t channels = arrangement->channels->count;
    const int64_t first[BATCH_RANK] = {1, channels, picture->height, picture->width};
    const int64_t last[BATCH_RANK] = {1, picture->height, picture->width, channels};
    const int64_t *shape = arrangement->channels_last ? last : first;
    int rank = arrangement->rank;
    return succeeded(tallow_tensor_create(dtype == TALLOW_UNDEFINED ? TALLOW_FLOAT32 : dtype, rank,
                                          shape + BATCH_RANK - rank, tensor));
}

// From 0 to 255.
static double sample_of(const tallow_pixel *pixel, int source) {
    // ITU-R BT.601, in thousandths so that a grey pixel keeps its exact value.
    enum { RED_SHARE = 299, GREEN_SHARE = 587, BLUE_SHARE = 114, WHOLE = 1000 };
    const uint16_t *samples = pixel->samples;
    if (source != LUMA) {
        return (double)samples[source] / TALLOW_SAMPLE_WIDENING;
    }
    int luma = RED_SHARE * samples[TALLOW_RED] + GREEN_SHARE * samples[TALLOW_GREEN] +
               BLUE_SHARE * samples[TALLOW_BLUE];
    return (double)luma / (WHOLE * TALLOW_SAMPLE_WIDENING);
}

static double value_for(const ChannelValues *values, int channel, double fallback) {
    if (values->count == 0) {
        return fallback;
    }
    return values->values[values->count == 1 ? 0 : channel];
}

static bool fill(const Picture *picture, const Arrangement *arrangement,
                 const PictureOptions *options, tallow_tensor *tensor) {
    void *data = NULL;
    if (!succeeded(tallow_tensor_write(tensor, &data))) {
        return false;
    }
    tallow_dtype dtype = tallow_tensor_dtype(tensor);
    const ChannelOrder *order = arrangement->channels;
    int64_t area = picture->width * picture->height;
    for (int channel = 0; channel < order->count; channel++) {
        double mean = value_for(&options->mean, channel, 0);
        double scale = value_for(&options->scale, channel, 1);
        for (int64_t i = 0; i < area; i++) {
            double value = (sample_of(&picture->pixels[i], order->sources[channel]) - mean) * scale;
            int64_t at =
                arrangement->channels_last ? i * order->count + channel : channel * area + i;
            if (!element_store(dtype, data, at, value)) {
                return FAIL("a pixel becomes %g, which %s cannot hold; check --mean and --scale",
                            value, tallow_dtype_name(dtype));
            }
        }
    }
    return true;
}

bool picture_tensor_read(const File *file, const tallow_value_info *input,
                         const PictureOptions *options, tallow_tensor **tensor) {
    Arrangement arrangement;
    if (!arrange(input, options, &arrangement)) {
        return refuse_shape(file->path, input);
    }
    Picture picture = {0};
    bool made = check_count("mean", &options->mean, arrangement.channels->count) &&
                check_count("scale", &options->scale, arrangement.channels->count) &&
                picture_read(file, &picture) &&
                fit(file->path, input, options, arrangement.height_axis, &picture) &&
                create_tensor(&picture, &arrangement, input->dtype, tensor) &&
                fill(&picture, &arrangement, options, *tensor);
    picture_release(&picture);
    return made;
}
