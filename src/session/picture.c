// Decodes a picture for the caller.
#include "host/picture.h"

#include "base/memory.h"
#include "session/api.h"
#include "session/tensor.h"

// A picture that is upright already gives its pixels to the tensor.
static bool make_upright(Picture *picture, tallow_tensor **tensor, Error *error) {
    Array upright = picture_upright(picture);
    const int64_t sizes[] = {upright.sizes[0], upright.sizes[1], TALLOW_PIXEL_CHANNELS};
    Array samples = array_dense(TALLOW_UINT16, COUNT_OF(sizes), sizes, NULL);
    if (array_is_dense(&upright)) {
        if (tallow_tensor_create(samples.dtype, samples.rank, sizes, tensor) != TALLOW_OK) {
            return false;
        }
        (*tensor)->host = (TensorCopy){.data = picture->pixels, .fresh = true, .owned = true};
        picture->pixels = NULL;
        return true;
    }
    if (!tensor_allocate(&samples, NULL, tensor, error)) {
        return false;
    }
    Array pixels = array_dense(upright.dtype, upright.rank, upright.sizes, samples.data);
    array_copy(&upright, &pixels);
    return true;
}

tallow_status tallow_tensor_from_picture(const void *bytes, size_t size, tallow_tensor **tensor) {
    if (!api_require(tensor, "tensor")) {
        return api_status(false);
    }
    *tensor = NULL;
    Picture picture = {0};
    bool done = api_require(bytes, "bytes") &&
                picture_decode((String){bytes, size}, &picture, api_error()) &&
                make_upright(&picture, tensor, api_error());
    memory_free(picture.pixels);
    return api_status(done);
}
