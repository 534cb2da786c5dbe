// libFuzzer's entry point. Time is the processor's, so that a busy machine raises no false alarm.
#include "target.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

// An input is asked to stop after one tick, since it may rightly take for ever. It hangs if it goes
// on for all the others.
enum { TICK_MICROSECONDS = 50000, MOST_TICKS = 100 };

static volatile sig_atomic_t ticks;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the sanitizers look for these names.
__attribute__((visibility("default"))) const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__ubsan_default_options(void);

const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:handle_abort=1:malloc_context_size=4:quarantine_size_mb=2";
}

const char *__ubsan_default_options(void) {
    return "halt_on_error=1:print_stacktrace=1";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

void expect(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "FAULT: expected %s\n", what);
        abort();
    }
}

static void tick(int signal) {
    (void)signal;
    expect(++ticks < MOST_TICKS, "the call to stop when asked");
}

bool has_had_its_time(void) {
    return ticks > 0;
}

static int wants_to_cancel(void *context) {
    (void)context;
    return has_had_its_time();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct timeval period = {.tv_usec = TICK_MICROSECONDS};
    ticks = 0;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, NULL);
    tallow_set_cancel_check(wants_to_cancel, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL);
    fuzz(data, size);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    return 0;
}

// Not by strcmp(), from which libFuzzer would learn to put these words in a name.
static bool ends_with(const char *text, const char *ending) {
    size_t left = strlen(ending);
    size_t place = strlen(text);
    while (left > 0 && place > 0 && text[place - 1] == ending[left - 1]) {
        left--;
        place--;
    }
    return left == 0;
}

bool succeeds(tallow_status status) {
    expect(status == TALLOW_OK || tallow_last_error()[0] != '\0', "a message");
    if (status == TALLOW_ERROR_UNSUPPORTED &&
        ends_with(tallow_last_error(), "This is a fault in Tallow")) {
        fprintf(stderr, "%s\n", tallow_last_error());
        expect(false, "no fault that the library finds in itself");
    }
    return status == TALLOW_OK;
}

void touch(const void *bytes, size_t size) {
    static volatile int sink;
    sink = size > 0 && memcmp(bytes, (const char *)bytes + 1, size - 1) != 0;
    (void)sink;
}

void touch_text(const char *text) {
    touch(text, strlen(text) + 1);
}

void touch_value(tallow_tensor *value) {
    for (size_t i = 0; i < tallow_tensor_item_count(value); i++) {
        tallow_tensor *item = NULL;
        if (succeeds(tallow_tensor_item(value, i, &item))) {
            touch_value(item);
        }
        tallow_tensor_release(item);
    }
    if (tallow_tensor_kind(value) != TALLOW_KIND_TENSOR) {
        return;
    }
    tallow_dtype dtype = tallow_tensor_dtype(value);
    int64_t count = tallow_tensor_element_count(value);
    const void *data = NULL;
    if (dtype != TALLOW_STRING && succeeds(tallow_tensor_read(value, &data))) {
        touch(data, (size_t)count * tallow_dtype_size(dtype));
    }
    for (int64_t i = 0; dtype == TALLOW_STRING && i < count; i++) {
        tallow_string string;
        expect(succeeds(tallow_tensor_string(value, i, &string)), "a string");
        touch(string.bytes, string.size + 1);
    }
}
