// Fuzzes the reader of .pb files.
#include "target.h"

void fuzz(const uint8_t *data, size_t size) {
    const char *name = NULL;
    tallow_tensor *tensor = NULL;
    if (succeeds(tallow_tensor_from_proto(data, size, &name, &tensor))) {
        touch_text(name);
        touch_value(tensor);
    }
    tallow_tensor_release(tensor);
}
