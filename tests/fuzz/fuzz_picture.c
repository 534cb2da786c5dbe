// Fuzzes the reader of EXIF data, and the code that drives libpng and libjpeg.
#include "host/picture.h"
#include "target.h"

void fuzz(const uint8_t *data, size_t size) {
    enum { LAST_ORIENTATION = 8 };
    int orientation = exif_orientation((String){(const char *)data, size});
    expect(orientation >= 0 && orientation <= LAST_ORIENTATION, "an orientation");
    tallow_tensor *tensor = NULL;
    if (succeeds(tallow_tensor_from_picture(data, size, &tensor))) {
        touch_value(tensor);
    }
    tallow_tensor_release(tensor);
}
