// ImageDecoder.
#include "host/picture.h"
#include "lower/ops/families.h"
#include "lower/ops/host_node.h"

enum { FORMAT_RGB, FORMAT_BGR, FORMAT_GRAYSCALE };
enum { CHANNEL_AXIS = 2, COLOURS = 3 };

// ITU-R BT.601 in 65536ths, rounded to nearest, which is what ONNX's reference computes.
static Value luma_of(Ir *ir, Value rgb) {
    static const int32_t SHARES[COLOURS] = {19595, 38470, 7471};
    static const double WHOLE = 65536;
    Value shares = ir_constant(ir, TALLOW_INT32, 1, &(int64_t){COLOURS}, SHARES);
    Value terms = ir_mul(ir, ir_cast(ir, rgb, TALLOW_INT32), shares);
    Value sum = plus(ir, ir_reduce(ir, terms, REDUCE_SUM, 1U << CHANNEL_AXIS), WHOLE / 2);
    return ir_cast(ir, ir_div(ir, sum, ir_scalar_like(ir, sum, WHOLE)), TALLOW_UINT8);
}

static void lower_image_decoder(Lowering *l) {
    Ir *ir = l->ir;
    expect_rank(l, 0, 1, 1);
    int format = choice_attribute(l, "pixel_format", CHOICES("RGB", "BGR", "Grayscale"));
    Sym colours = ir_int(ir, COLOURS);
    Value y = host_value(ir, (HostOperation){"decode picture", host_decode_picture, NULL},
                         l->inputs, 1, TALLOW_UINT8, SHAPE(NULL, NULL, colours));
    if (format == FORMAT_BGR) {
        y = ir_slice(ir, y, CHANNEL_AXIS, ir_int(ir, TALLOW_BLUE), colours, ir_int(ir, -1));
    }
    output(l, 0, format == FORMAT_GRAYSCALE ? luma_of(ir, y) : y);
}

const Operator IMAGE_DECODER_OPERATORS[] = {
    {"ImageDecoder", lower_image_decoder, 0},
    {0},
};
