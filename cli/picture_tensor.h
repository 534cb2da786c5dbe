// Making a model's input of a picture. What the options leave open comes from the input's shape.
#pragma once

#include "picture.h"

typedef enum Layout { LAYOUT_AUTOMATIC, LAYOUT_CHANNELS_FIRST, LAYOUT_CHANNELS_LAST } Layout;

typedef struct ChannelOrder ChannelOrder;

// NULL if there is no such order.
const ChannelOrder *channel_order_named(const char *name);

// None, one for all channels, or one for each of the tensor's channels.
typedef struct ChannelValues {
    int count;
    double values[TALLOW_PIXEL_CHANNELS];
} ChannelValues;

// All zero by default. An element is (sample - mean) * scale, with samples from 0 to 255.
typedef struct PictureOptions {
    int64_t width;
    int64_t height;
    ChannelValues mean;
    ChannelValues scale;
    const ChannelOrder *channels;
    Layout layout;
    size_t budget; // the most bytes for a picture that is enlarged, if not 0
} PictureOptions;

// `*tensor` is the caller's to release even on failure.
bool picture_tensor_read(const File *file, const tallow_value_info *input,
                         const PictureOptions *options, tallow_tensor **tensor);
