// Copies that a GPU's queue gathers into one kernel.

#include "support/compare.h"
#include "support/launches.h"
#include "support/testing.h"

enum { COUNT = MOST_SPANS + 3, ROOM = 112, SIZE = COUNT * ROOM };

// There are more than one launch takes, with every alignment, and a plain copy comes after them.
static void copies_side_by_side(void **state) {
    (void)state;
    if (!is_testing_cuda()) {
        skip();
    }
    CudaDevice cuda;
    Error error;
    assert_true(cuda_open(&cuda, 0, &error));
    launches_watch(&cuda);
    const Device *device = &cuda.device;
    Queue *queue = device->queues->open(device, &error);
    assert_true(queue && device->queues->begin(queue, false, &error));
    uint8_t *memory = device->allocate(device, (size_t)2 * SIZE, &error);
    assert_non_null(memory);
    uint8_t want[2 * SIZE];
    for (int i = 0; i < 2 * SIZE; i++) {
        want[i] = (uint8_t)(i * 7 % 251);
    }
    assert_true(queue_copy(queue, UPLOAD, memory, want, sizeof want, &error));
    for (int i = 0; i < COUNT; i++) {
        int from = i * ROOM + i % 3;
        int to = SIZE + i * ROOM + i % 2;
        int size = 1 + 3 * i;
        assert_true(
            queue_copy(queue, SIDE_BY_SIDE, memory + to, memory + from, (size_t)size, &error));
        for (int j = 0; j < size; j++) {
            want[to + j] = want[from + j];
        }
    }
    uint8_t got[SIZE];
    assert_true(queue_copy(queue, WITHIN_DEVICE, memory, memory + SIZE, SIZE, &error));
    assert_true(queue_copy(queue, DOWNLOAD, got, memory, SIZE, &error) &&
                queue_wait(queue, &error));
    assert_memory_equal(got, want + SIZE, SIZE);
    assert_true(launches_include("copy_spans"));
    device->queues->end(queue);
    device->queues->close(queue);
    device->release(device, memory);
    cuda_close(&cuda);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(copies_side_by_side)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
