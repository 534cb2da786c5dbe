// Assertions for tests of tallow.h.
#pragma once

#include <string.h>

#include "support/testing.h"
#include "tallow.h"

#define assert_ok(call) assert_int_equal(call, TALLOW_OK)
#define assert_fails(call, status, text)                    \
    do {                                                    \
        assert_int_equal(call, TALLOW_ERROR_##status);      \
        assert_non_null(strstr(tallow_last_error(), text)); \
    } while (0)

static inline void assert_holds(tallow_tensor *tensor, const float *expected, size_t count) {
    const void *data = NULL;
    assert_ok(tallow_tensor_read(tensor, &data));
    assert_int_equal(tallow_tensor_element_count(tensor), count);
    assert_memory_equal(data, expected, count * sizeof(float));
}
