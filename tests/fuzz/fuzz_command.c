// Fuzzes what the command parses itself: .npy files, lines of text, and lists of numbers. What is
// read is also written as JSON.
#include <stdlib.h>
#include <string.h>

#include "npy.h"
#include "numbers.h"
#include "objects.h"
#include "target.h"

static void parse_lists(Bytes bytes) {
    char *text = memcpy(allocate(bytes.size + 1, 1), bytes.data, bytes.size);
    int64_t sizes[TALLOW_MAX_RANK];
    double reals[TALLOW_PIXEL_CHANNELS];
    int count = parse_sizes(text, sizes, COUNT_OF(sizes));
    for (int i = 0; i < count; i++) {
        expect(sizes[i] >= 0, "no negative size");
    }
    expect(parse_reals(text, reals, COUNT_OF(reals)) <= (int)COUNT_OF(reals), "a list that fits");
    free(text);
}

void fuzz(const uint8_t *data, size_t size) {
    const File file = {.path = "input", .bytes = {data, size}};
    const tallow_value_info lines = {.name = "lines", .dtype = TALLOW_STRING, .rank = -1};
    tallow_tensor *tensor = NULL;
    tallow_dtype expected = size % 2 ? TALLOW_INT4 : TALLOW_FLOAT32;
    parse_lists(file.bytes);
    if (npy_recognize(file.bytes) ? npy_read(&file, expected, &tensor)
                                  : strings_read(&file, &lines, &tensor)) {
        JsonText text = {0};
        touch_value(tensor);
        // An empty tensor may be a million empty lists, which is slow.
        if (tallow_tensor_element_count(tensor) > 0) {
            value_as_json(tensor, &text);
        }
        free(text.bytes);
    }
    tallow_tensor_release(tensor);
}
